// Proves a plan's regions with isl. Nothing here asks the simplifier or the intervals that made them.
//
// For C(8 * o + k) = P(8 * o + k + 1), where P has one dim with origin 8 * o + 1 and size 8, the claims are:
//
//   for all o, and k < 8:  the read's coordinate is in 8 * o + 1..8 * o + 9, and in the tensor, and passes each guard
//   for all o, and each point of the run:  its offset is in the buffer
//
// Claims are built with `make`, which does no reasoning. verify_windows.cc adds those about what a window skips.
#include <fmt/ranges.h>
#include <taut/explain.h>

#include <ostream>
#include <unordered_set>

#include "bound/claims.h"
#include "bound/exact.h"
#include "runtime/run_compiler.h"
#include "te/expr/print.h"

namespace taut {
namespace detail {
namespace {

std::string read_text(const Access& access) {
  return fmt::format("{}({}) in {}", tensor_of(access.read).name(), fmt::join(indices_of(access.read), ", "),
                     access.level.nest->realization->stage->name());
}

std::string point_text(const std::vector<std::pair<Expr, int64_t>>& point) {
  Printer print;
  std::string text;
  for (const auto& [variable, value] : point) {
    text += fmt::format("{} {} = {}", text.empty() ? " at" : ",", print(variable), value);
  }
  return text;
}

// The read finds its element at the use's coordinates, and the stage computes that point.
Obligation obligation_of(const Run::Use& use, const Run& run, const StageData& stage) {
  const Access& access = *use.access;
  // Fewer conditions make a cheaper question, and only the run's window guards rest on those of the read.
  Obligation obligation{read_text(access),
                        run.window_guards.empty() ? access.context : access.context.with_window_guards()};
  std::vector<Claim>& claims = obligation.claims;
  const std::vector<Expr> written = indices_of(access.written);
  for (size_t axis = 0; axis < written.size(); ++axis) {
    claims.push_back(
        {make(Op::eq, {run.indices[axis], written[axis]}), fmt::format("finds another element on axis {}", axis)});
  }
  std::ranges::move(claims_to_be_computed(run, stage), std::back_inserter(claims));

  ExprMap coordinates;
  for (size_t d = 0; d < run.dims.size(); ++d) coordinates.emplace(run.dims[d].coordinate, use.coordinates[d]);
  Rewriter at_use = substitution(std::move(coordinates));
  for (Claim& claim : claims) claim.condition = at_use(claim.condition);
  return obligation;
}

Obligation obligation_of_offset(const Realization& realization, const Run& run, const Expr& offset) {
  // A window's buffer is sized for just the iterations that the windows around it do not skip.
  Obligation obligation{"an element of " + realization.stage->name(),
                        run.reuses.empty() ? realization.around : realization.around.with_window_guards()};
  const ExprMap point = add_points_of(run, *realization.stage, {}, obligation.context);
  obligation.claims = {
      {within(substitute(offset, point), integer(0), realization.region.elements), "leaves its buffer"}};
  return obligation;
}

// Each update of a scatter that lands in the run is among those that it makes.
Obligation obligation_of_updates(const Realization& realization, const Run& run, const UpdateRegion& updates) {
  const StageData& stage = *realization.stage;
  Obligation obligation{"an update of " + stage.name(), realization.around};
  for (size_t k = 0; k < updates.dims.size(); ++k) {
    const Dim& dim = updates.dims[k];
    obligation.context.loops.push_back({dim.coordinate, stage.formula.ranges()[k].end});
    obligation.claims.push_back({is_needed(dim.coordinate, dim), "lands in the region, but is skipped"});
  }
  for (const Dim& dim : run.dims) {
    const Expr& target = updates.targets[dim.axis];
    if (target.defined()) obligation.context.guards.push_back(is_needed(target, dim));
  }
  return obligation;
}

class Verifier {
 public:
  explicit Verifier(const VerifyOptions& options) : operation_limit_(options.operation_limit) {}

  Verification operator()(const Plan& plan) && {
    for (const Realization& realization : plan.realizations) {
      if (!realization.stage->is_input()) verify_region(realization);
    }
    for (const Realization& realization : plan.realizations) {
      for (const Nest& nest : realization.nests) {
        for (const Access& access : nest.accesses) {
          if (served_.contains(&access) || plan.schedule.stage_of(tensor_of(access.read)).is_input()) continue;
          result_.counterexamples.push_back(read_text(access) + " is served by no region");
        }
      }
    }
    return std::move(result_);
  }

 private:
  void verify_region(const Realization& realization) {
    const RegionData& region = realization.region;
    for (size_t r = 0; r < region.runs.size(); ++r) {
      const Run& run = region.runs[r];
      for (const Run::Use& use : run.uses) {
        served_.insert(use.access);
        if (prove(obligation_of(use, run, *realization.stage))) ++result_.proved_reads;
      }
      prove(obligation_of_offset(realization, run, region.offsets[r]));
      if (run.updates) prove(obligation_of_updates(realization, run, *run.updates));
      for (const Obligation& obligation : obligations_of_window(realization, run, region.offsets[r])) prove(obligation);
    }
  }

  // All the claims are tried as one first. If that fails, it notes the first that is false, or else the first that is
  // undecided.
  bool prove(const Obligation& obligation) {
    const auto& [subject, context, claims] = obligation;
    std::vector<Expr> conditions;
    for (const Claim& claim : claims) conditions.push_back(claim.condition);
    const Expr all = conjunction(conditions);
    if (is_true(all) || decide(context, all, operation_limit_).answer == Answer::yes) return true;

    std::string doubt;
    bool ran_out = false;
    for (const auto& [condition, failure] : claims) {
      if (is_true(condition)) continue;
      const auto [answer, counterexample] = decide(context, condition, operation_limit_);
      if (answer == Answer::no) {
        result_.counterexamples.push_back(fmt::format("{} {}{}", subject, failure, point_text(counterexample)));
        return false;
      }
      ran_out = ran_out || answer == Answer::out_of_operations;
      if (answer == Answer::yes || !doubt.empty()) continue;
      doubt = fmt::format(
          "whether {} {}: {}", subject, failure,
          answer == Answer::not_affine ? "it depends on data or is not affine" : "isl ran out of operations");
    }
    if (!doubt.empty()) result_.undecided.push_back(doubt);
    if (ran_out) ++result_.out_of_operations;
    return doubt.empty();
  }

  int64_t operation_limit_;
  std::unordered_set<const Access*> served_;
  Verification result_;
};

}  // namespace
}  // namespace detail

Verification verify_bounds(const Bounds& bounds, const VerifyOptions& options) {
  return detail::run_compiler({}, [&] { return detail::Verifier(options)(*bounds.shared()); });
}

Verification verify_bounds(const Schedule& schedule, const VerifyOptions& options) {
  return verify_bounds(infer_bound(schedule), options);
}

std::ostream& operator<<(std::ostream& out, const Verification& verification) {
  out << fmt::format("{} {} proved\n", verification.proved_reads, verification.proved_reads == 1 ? "read" : "reads");
  for (const std::string& line : verification.counterexamples) out << "counterexample: " << line << '\n';
  for (const std::string& line : verification.undecided) out << "undecided: " << line << '\n';
  return out;
}

}  // namespace taut
