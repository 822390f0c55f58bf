// Proving and explaining the regions of a schedule. docs/bounds.md has examples.
#pragma once

#include <taut/bounds.h>
#include <taut/gpu.h>

#include <cstdint>
#include <iosfwd>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#pragma GCC visibility push(default)
namespace taut {

/// For `verify_bounds`.
struct VerifyOptions {
  /// The most operations that isl may spend on one question. Running out leaves a read undecided.
  int64_t operation_limit = 200'000;
};

/// What became of the claim that every read finds its element.
struct Verification {
  /// The reads for which it is proved, for all sizes and all data.
  int64_t proved_reads = 0;
  /// One line per fault, with the values of the loops and sizes at which it shows.
  std::vector<std::string> counterexamples = {};
  /// One line per claim that was neither proved nor refuted, with the reason.
  std::vector<std::string> undecided = {};
  /// How many of those a larger `operation_limit` might decide.
  int64_t out_of_operations = 0;

  /// Whether every claim is proved.
  bool proved() const { return counterexamples.empty() && undecided.empty(); }
};

/// Prints a report.
std::ostream& operator<<(std::ostream& out, const Verification& verification);

/// Proves, with isl and none of the reasoning that found the regions, that every read lies in its region, and that
/// what a sliding window skips is still in its buffer.
Verification verify_bounds(const Schedule& schedule, const VerifyOptions& options = {});
Verification verify_bounds(const Bounds& bounds, const VerifyOptions& options = {});

/// For `explain` and `explain_as_html`.
struct ExplainOptions {
  /// A value for each `size_var` of the schedule.
  std::vector<std::pair<Expr, int64_t>> sizes = {};
  /// About how many loop iterations to visit per stage. A stage that needs more is sampled.
  int64_t work_limit = 20'000'000;
  /// As for `infer_bound`.
  BoundOptions bounds = {};
};

/// What one stage costs, in elements, and why. An iteration is one of the loop at which it is computed.
struct StageExplanation {
  Tensor tensor = {};
  /// "root", or a loop such as "C.i_outer".
  std::string computed_at = {};
  /// How often that loop runs.
  int64_t iterations = 0;
  /// The size of its buffer.
  int64_t held = 0;
  /// The most distinct elements that one iteration reads: the least that it could hold.
  int64_t most_read = 0;
  /// Summed over all iterations.
  int64_t computed = 0;
  /// The distinct elements that an iteration reads, summed likewise.
  int64_t read = 0;
  /// `computed`, over the distinct elements that the whole run reads.
  double recompute_factor = 1;
  /// The work limit was reached, so all figures but `held` are estimated from a sample.
  bool sampled = false;
  /// Data or floats decide what is read. Such conditions count as true, such indices as all different, and such
  /// loops as running once.
  bool depends_on_data = false;
  /// Which reads and which loops made each extent, and what kept the region from being smaller.
  std::vector<std::string> reasons = {};
  /// For a stage at root on a GPU, with those inside it: what a few of its blocks do on the simulated device.
  std::optional<AccessCounts> accesses = {};
};

/// A stage that computes many times what is read of it.
struct WorkWarning {
  Tensor tensor = {};
  /// The elements that it computes, over the distinct ones that the whole run reads. It is at least 4.
  double factor = 0;
  /// The line of the directive at fault, or of the stage's definition if no directive is.
  Location place = {};
  /// That directive, and why it multiplies the work.
  std::string cause = {};
  /// A way out.
  std::string hint = {};
};

/// What a whole schedule costs.
struct Explanation {
  /// Every stage that is neither an input nor inlined, producers first.
  std::vector<StageExplanation> stages = {};
  /// The stages, inlined ones too, whose work the schedule multiplies. The largest factor comes first.
  std::vector<WorkWarning> warnings = {};

  /// The entry of one tensor.
  const StageExplanation& stage(const Tensor& tensor, Location where = Location::current()) const;
};

/// Prints a report.
std::ostream& operator<<(std::ostream& out, const Explanation& explanation);

/// Counts what each stage holds, computes and really reads, by running the loops without their values.
Explanation explain(const Schedule& schedule, const ExplainOptions& options = {}, Location where = Location::current());

/// The same as one self-contained page, with the loop nest and pictures of each stage's footprint.
std::string explain_as_html(const Schedule& schedule, const ExplainOptions& options = {},
                            Location where = Location::current());

}  // namespace taut
#pragma GCC visibility pop
