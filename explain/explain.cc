// Gathers the figures and the reasons of each stage, and prints them as text.
#include "explain/explain.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <ostream>

#include "explain/accesses.h"
#include "explain/footprint.h"
#include "explain/reasons.h"
#include "explain/warnings.h"
#include "runtime/refuse.h"
#include "runtime/run_compiler.h"
#include "schedule/has_work.h"

namespace taut {
namespace detail {
namespace {

int64_t rounded(double count) { return std::llround(std::min(count, 9e18)); }

// Whether a level is inside a recurrence that may not run all its rounds.
bool may_be_stopped(const LoopLevel& level) {
  if (!level.nest) return false;
  const auto* recurrence = level.nest->realization->stage->formula.as<Formula::Recurrence>();
  return (recurrence && recurrence->may_stop()) || may_be_stopped(level.nest->realization->computed);
}

StageExplanation explain_stage(const Plan& plan, const StageData& stage, const Sizes& sizes, int64_t work_limit) {
  StageExplanation result{.tensor = stage.tensor()};
  const bool does_anything = sizes.value_of(convert(DType::i64, has_work(plan.schedule.outputs))) != 0;
  Counts total;
  double volume = 0;
  size_t depth = 0;
  for (const Realization* realization : plan.realized.at(stage.definition.get())) {
    FootprintCounter counter(*realization, plan, sizes);
    const Counts counts = does_anything ? counter.count(work_limit) : Counts();
    total.iterations += counts.iterations;
    total.computed += counts.computed;
    total.read += counts.read;
    total.most_read = std::max(total.most_read, counts.most_read);
    total.ever_read.add(counts.ever_read);
    volume = counter.volume();

    // A stage that follows one reader out of its loop, and stays for another, is named by the innermost place.
    if (realization->around.loops.size() >= depth) result.computed_at = level_name(realization->computed);
    depth = std::max(depth, realization->around.loops.size());
    result.held = std::max(result.held, sizes.value_of(realization->region.elements));
    result.sampled |= counts.sampled;
    result.depends_on_data |= counter.depends_on_data() || may_be_stopped(realization->computed);
  }
  result.reasons = reasons_for(plan.realized.at(stage.definition.get()), sizes);

  result.iterations = rounded(total.iterations);
  result.most_read = rounded(total.most_read);
  result.computed = rounded(total.computed);
  result.read = rounded(total.read);
  // A sample cannot tell whether iterations read the same elements, so it takes them to differ while they can.
  const double distinct = std::min(volume, result.sampled ? total.read : static_cast<double>(total.ever_read.merge()));
  const double needed = std::min(total.read, distinct * rounds_of(stage, plan.schedule, sizes));
  if (needed > 0) result.recompute_factor = total.computed / needed;
  return result;
}

}  // namespace

Explanation explain(const Plan& plan, const Sizes& sizes, int64_t work_limit) {
  Explanation explanation;
  for (const StageData* stage : plan.order) {
    if (stage->is_input() || stage->is_inlined() || stage->formula.is_of_recurrence()) continue;
    explanation.stages.push_back(explain_stage(plan, *stage, sizes, work_limit));
  }
  explanation.warnings = warnings_for(explanation, plan, sizes, work_limit);
  return explanation;
}

std::string with_commas(int64_t number) {
  std::string text = std::to_string(number);
  for (ptrdiff_t at = std::ssize(text) - 3; at > (number < 0 ? 1 : 0); at -= 3) text.insert(at, ",");
  return text;
}

std::string extents_text(const std::vector<int64_t>& extents) {
  return extents.empty() ? "1" : fmt::format("{}", fmt::join(extents, " x "));
}

std::string element_text(const std::string& tensor, const std::vector<std::string>& indices) {
  return fmt::format("{}({})", tensor, fmt::join(indices, ", "));
}

std::string warning_text(const WorkWarning& warning) {
  const std::string place = warning.place.is_known() ? warning.place.text() + ": " : "";
  return fmt::format("{}{} computes {:.1f} times what is read: {}", place, warning.tensor.name(), warning.factor,
                     warning.cause);
}

std::vector<std::string> caveats_of(const StageExplanation& stage) {
  std::vector<std::string> caveats;
  if (stage.sampled) caveats.emplace_back("Past the work limit: all figures but held are estimated from a sample.");
  if (stage.depends_on_data) {
    caveats.emplace_back(
        "Data decides what is read: such conditions count as true, indices as all different, loops as running once.");
  }
  return caveats;
}

}  // namespace detail

Explanation explain(const Schedule& schedule, const ExplainOptions& options, Location where) {
  const detail::Sizes sizes(options.sizes, where);
  Explanation explanation = detail::run_compiler(where, [&] {
    return detail::explain(*infer_bound(schedule, options.bounds).shared(), sizes, options.work_limit);
  });
  detail::count_accesses(schedule, options.bounds, sizes, explanation, where);
  return explanation;
}

const StageExplanation& Explanation::stage(const Tensor& tensor, Location where) const {
  std::vector<std::string> names;
  for (const StageExplanation& stage : stages) {
    if (stage.tensor.shared() == tensor.shared()) return stage;
    names.push_back(stage.tensor.name());
  }
  detail::refuse(where, {.cause = tensor.name() + " is not explained: it is an input, inlined, or of another schedule",
                         .state = fmt::format("explained: {}", fmt::join(names, ", "))});
}

std::ostream& operator<<(std::ostream& out, const Explanation& explanation) {
  using detail::with_commas;
  for (const WorkWarning& warning : explanation.warnings) {
    out << fmt::format("warning: {}\n  hint: {}\n", detail::warning_text(warning), warning.hint);
  }
  for (const StageExplanation& stage : explanation.stages) {
    out << fmt::format("{} at {}", stage.tensor.name(), stage.computed_at);
    if (stage.iterations != 1) out << fmt::format(", {} iterations", with_commas(stage.iterations));
    out << fmt::format("\n  holds {}; an iteration reads at most {}\n", with_commas(stage.held),
                       with_commas(stage.most_read));
    out << fmt::format("  computes {}; the iterations read {}; recompute factor {:.2f}\n", with_commas(stage.computed),
                       with_commas(stage.read), stage.recompute_factor);
    if (stage.accesses) out << "  " << detail::accesses_text(*stage.accesses) << '\n';
    for (const std::string& caveat : detail::caveats_of(stage)) out << "  " << caveat << '\n';
    for (const std::string& reason : stage.reasons) out << "  - " << reason << '\n';
  }
  return out;
}

}  // namespace taut
