// The figures of each stage, the reasons for its extents, and both as text.
#include "explain/explain.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <ostream>

#include "explain/census.h"
#include "runtime/refuse.h"
#include "te/expr/print.h"

namespace taut {
namespace detail {
namespace {

template <class T>
void add_once(std::vector<T>& list, const T& item) {
  if (std::ranges::find(list, item) == list.end()) list.push_back(item);
}

std::string text_of(const Expr& e) { return fmt::format("{}", e); }

std::string describe(const Access& access) {
  std::vector<std::string> indices;
  for (const Expr& index : indices_of(access.read)) indices.push_back(text_of(index));
  return fmt::format("{} in {}", element_text(tensor_of(access.read).name(), indices),
                     access.level.nest->realization->stage->name());
}

// The reads whose position along an axis takes room, and the loops that move them.
struct Causes {
  std::vector<size_t> reads;  // Counted from 1.
  std::vector<std::string> loops;
  bool is_interval = true, uses_data = false;
};

Causes causes_of(const Realization& realization, int axis, const std::vector<std::string>& reads) {
  const size_t outer = realization.computed.context().loops.size();
  Causes causes;
  for (const Run& run : realization.region.runs) {
    for (size_t d = 0; d < run.dims.size(); ++d) {
      if (run.dims[d].axis != axis) continue;
      causes.is_interval &= run.indices[axis].same_as(run.dims[d].coordinate) && realization.region.runs.size() == 1;
      for (const auto& [access, coordinates] : run.uses) {
        add_once<size_t>(causes.reads, std::ranges::find(reads, describe(*access)) - reads.begin() + 1);
        causes.uses_data |= coordinates[d]->has_data;
        for (const Loop& loop : std::span(access->context.loops).subspan(outer)) {
          if (!uses(coordinates[d], loop.variable)) continue;
          add_once(causes.loops, fmt::format("{} < {}", loop.variable, loop.extent));
        }
      }
    }
  }
  return causes;
}

std::string reason_for(int axis, int64_t extent, int64_t whole, const Causes& causes) {
  std::string text = causes.is_interval
                         ? fmt::format("axis {} holds {} of {}", axis, with_commas(extent), with_commas(whole))
                         : fmt::format("axis {} holds {} slots", axis, with_commas(extent));
  text += fmt::format(", for {} {}", causes.reads.size() == 1 ? "read" : "reads", fmt::join(causes.reads, ", "));
  if (!causes.loops.empty()) text += fmt::format(" over {}", fmt::join(causes.loops, ", "));
  return causes.uses_data ? text + ", at an index from data" : text;
}

std::vector<std::string> reasons_for(const Realization& realization, const Sizes& sizes) {
  const RegionData& region = realization.region;
  const std::vector<int64_t> extents = sizes.values_of(region.extents);
  const std::vector<int64_t> shape = sizes.values_of(realization.stage->definition->shape);
  std::vector<std::string> reasons;
  if (realization.stage->is_output) return {"an output, held whole: " + extents_text(shape)};

  reasons.push_back(fmt::format("{} {}, from a tensor of {}", region.is_box ? "a box of" : "slots,",
                                extents_text(extents), extents_text(shape)));
  std::vector<std::string> reads;
  for (const Run& run : region.runs) {
    for (const Run::Use& use : run.uses) add_once(reads, describe(*use.access));
  }
  for (size_t r = 0; r < reads.size(); ++r) reasons.push_back(fmt::format("read {} is {}", r + 1, reads[r]));
  for (int axis = 0; axis < std::ssize(extents); ++axis) {
    const Causes causes = causes_of(realization, axis, reads);
    if (extents[axis] == 1 || causes.reads.empty()) continue;
    reasons.push_back(reason_for(axis, extents[axis], shape[axis], causes));
  }

  double places = 1;
  for (const int64_t extent : extents) places *= static_cast<double>(extent);
  if (const int64_t elements = sizes.value_of(region.elements); static_cast<double>(elements) > places) {
    reasons.push_back(fmt::format("padding adds {}", with_commas(elements - std::llround(places))));
  }
  reasons.insert(reasons.end(), region.notes.begin(), region.notes.end());
  return reasons;
}

int64_t rounded(double count) { return std::llround(std::min(count, 9e18)); }

StageExplanation explain_stage(const Plan& plan, const StageData& stage, const Sizes& sizes, int64_t work_limit) {
  StageExplanation result{.tensor = stage.tensor()};
  Counts total;
  double volume = 0;
  for (const Realization* realization : plan.realized.at(stage.definition.get())) {
    Census census(*realization, sizes);
    const Counts counts = census.count(work_limit);
    total.iterations += counts.iterations;
    total.computed += counts.computed;
    total.read += counts.read;
    total.most_read = std::max(total.most_read, counts.most_read);
    total.ever_read.add(counts.ever_read);
    volume = census.volume();

    result.computed_at = level_name(realization->computed);
    result.held = std::max(result.held, sizes.value_of(realization->region.elements));
    result.sampled |= counts.sampled;
    result.depends_on_data |= census.depends_on_data();
    for (const std::string& reason : reasons_for(*realization, sizes)) add_once(result.reasons, reason);
  }

  result.iterations = rounded(total.iterations);
  result.most_read = rounded(total.most_read);
  result.computed = rounded(total.computed);
  result.read = rounded(total.read);
  // A sample cannot tell whether iterations read the same elements, so it takes them to differ while they can.
  const double needed = std::min(volume, result.sampled ? total.read : static_cast<double>(total.ever_read.merge()));
  if (needed > 0) result.recompute_factor = total.computed / needed;
  return result;
}

}  // namespace

Explanation explain(const Plan& plan, const Sizes& sizes, int64_t work_limit) {
  Explanation explanation;
  for (const StageData* stage : plan.order) {
    if (stage->is_input() || stage->is_inlined()) continue;
    explanation.stages.push_back(explain_stage(plan, *stage, sizes, work_limit));
  }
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
  return detail::explain(*infer_bound(schedule, options.bounds).shared(), sizes, options.work_limit);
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
  for (const StageExplanation& stage : explanation.stages) {
    out << fmt::format("{} at {}", stage.tensor.name(), stage.computed_at);
    if (stage.iterations != 1) out << fmt::format(", {} iterations", with_commas(stage.iterations));
    out << fmt::format("\n  holds {}; an iteration reads at most {}\n", with_commas(stage.held),
                       with_commas(stage.most_read));
    out << fmt::format("  computes {}; the iterations read {}; recompute factor {:.2f}\n", with_commas(stage.computed),
                       with_commas(stage.read), stage.recompute_factor);
    for (const std::string& caveat : detail::caveats_of(stage)) out << "  " << caveat << '\n';
    for (const std::string& reason : stage.reasons) out << "  - " << reason << '\n';
  }
  return out;
}

}  // namespace taut
