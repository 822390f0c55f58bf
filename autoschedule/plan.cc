// What is known of each stage before any choice is made.
#include "autoschedule/plan.h"

#include <ranges>
#include <unordered_set>

#include "autoschedule/estimates.h"
#include "schedule/recurrences.h"

namespace taut::detail {
namespace {

// A constant is precomputed up to this size, or to twice that of the largest tensor that it reads.
constexpr double most_precomputed_elements = 1 << 22;

bool has_extern_call(const Formula& formula) {
  return std::ranges::any_of(formula.expressions(), [](const Expr& e) { return e->has_call; });
}

bool has_directive(const StageData& stage) {
  return stage.placement_changed || stage.loops_changed || stage.storage_changed || !stage.caches.empty() ||
         !stage.attached.empty();
}

// What the user has scheduled is left alone, and so are its caches.
void find_free_stages(GraphPlan& plan) {
  std::unordered_set<const Definition*> caches;
  for (StagePlan& stage : std::views::reverse(plan.stages)) {
    const StageData& data = *stage.data;
    caches.insert(data.caches.begin(), data.caches.end());
    const bool is_untouched = !data.is_inlined() && !has_directive(data) && !caches.contains(data.definition.get());
    stage.is_free = is_untouched && data.formula.is_per_element();
    stage.is_free_scatter = is_untouched && data.formula.is<Formula::Scatter>();
  }
}

void find_pinned_stages(GraphPlan& plan) {
  for (StagePlan& stage : plan.stages) {
    // Inlining or attaching a stage could change how often it calls an extern function.
    if (stage.data->is_output || stage.calls_extern()) stage.is_pinned = true;
    for (const Tensor& input : stage.formula.whole_inputs()) plan.of(input).is_pinned = true;
    for (const Leaf& leaf : stage.data->leaves) {
      for (const Directed<Lookahead>& prefetch : leaf.prefetches) {
        if (StagePlan* source = plan.find(prefetch.value.source)) source->is_pinned = true;
      }
    }
  }
}

// Inside the body of a recurrence, what is the same in all rounds would be computed again in each.
void pin_stages_outside_rounds(GraphPlan& plan, const ScheduleData& schedule) {
  auto around = recurrences_around(schedule, schedule.in_order());
  if (around.empty()) return;
  for (const StagePlan& stage : plan.stages) {
    for (const Tensor& source : stage.formula.sources()) {
      if (around[plan.of(source).data] != around[stage.data]) plan.of(source).is_pinned = true;
    }
  }
}

void find_constant_stages(GraphPlan& plan) {
  for (StagePlan& stage : plan.stages) {
    if (varies(*stage.data)) continue;
    bool has_constant_sources = true;
    double most_elements = most_precomputed_elements;
    for (const Tensor& source : stage.formula.sources()) {
      has_constant_sources = has_constant_sources && plan.of(source).is_constant;
      most_elements = std::max(most_elements, 2 * estimated_elements(source));
    }
    stage.is_constant = stage.data->is_input() ||
                        (stage.is_free && has_constant_sources && estimated_elements(stage.tensor) <= most_elements);
  }
}

// In relu(matmul(x, w) + bias), the add and the relu are epilogues. They are nearly free inside the product's tiles.
void find_epilogues(GraphPlan& plan) {
  std::unordered_map<const StagePlan*, int> readers;
  for (const StagePlan& stage : plan.stages) {
    for (const Tensor& source : stage.formula.sources()) ++readers[&plan.of(source)];
  }
  const auto leads_only_here = [&](const Tensor& tensor) {
    const StagePlan& source = plan.of(tensor);
    return readers[&source] == 1 && (source.is_epilogue || is_contraction(source));
  };
  for (StagePlan& stage : plan.stages) {
    stage.is_epilogue =
        !stage.reduces() && !stage.scan() && std::ranges::any_of(stage.formula.sources(), leads_only_here);
  }
}

}  // namespace

bool StagePlan::calls_extern() const { return has_extern_call(formula); }

int64_t StagePlan::steps(const ReduceRange& range) const {
  if (is_fixed_range(range)) return estimate(range.extent());
  ExprMap middle;
  for (int d = 0; d < tensor.rank(); ++d) middle[formula.axes[d]] = integer(estimate(tensor.shape()[d]) / 2);
  return estimate(substitute(range.extent(), middle));
}

double StagePlan::iterations(int first_loops) const {
  double count = 1;
  for (int d = first_loops; d < tensor.rank(); ++d) count *= static_cast<double>(estimate(tensor.shape()[d]));
  for (const ReduceRange& range : formula.ranges()) count *= static_cast<double>(steps(range));
  return count;
}

GraphPlan::GraphPlan(const ScheduleData& schedule, const Target& target) : target(target) {
  for (const StageData* stage : schedule.in_order()) {
    by_definition_[stage->definition.get()] = &stages.emplace_back(StagePlan{stage->tensor(), stage, stage->formula});
  }
  find_free_stages(*this);
  find_pinned_stages(*this);
  pin_stages_outside_rounds(*this, schedule);
  find_constant_stages(*this);
  find_epilogues(*this);
  choose_inlined_stages(*this);
  if (target.device != Device::cpu) return;
  choose_tiles(*this);
  choose_stages_in_rows(*this, Rows::small);
  choose_blocks(*this);
  choose_bands(*this);
  choose_stages_in_rows(*this, Rows::of_any_size);
}

StagePlan* GraphPlan::find(const Tensor& tensor) const {
  const auto found = by_definition_.find(tensor.shared().get());
  return found == by_definition_.end() ? nullptr : found->second;
}

const Ranking& GraphPlan::ranking_of(Workload work) const {
  return rankings_.try_emplace(work, work, target).first->second;
}

const Ranking& GraphPlan::ranking_of(const StagePlan& stage) const {
  const Ranking*& ranking = ranked_stages_[&stage];
  if (ranking == nullptr) ranking = &ranking_of(workload_of(*this, stage));
  return *ranking;
}

bool is_far_output(const StagePlan& stage) {
  constexpr double cache_bytes = 8 << 20;
  auto bytes = static_cast<double>(byte_size(stage.tensor.dtype()));
  for (const Expr& extent : stage.tensor.shape()) bytes *= static_cast<double>(extent.as_int().value_or(1));
  return stage.data->is_output && stage.uses.empty() && bytes >= cache_bytes;
}

bool varies(const StageData& stage) {
  return stage.formula.is<Formula::Placeholder>() || stage.formula.is<Formula::Extern>() ||
         stage.definition->formula.is_of_recurrence() || has_extern_call(stage.formula) ||
         std::ranges::any_of(stage.definition->shape, uses_size) ||
         std::ranges::any_of(stage.formula.expressions(), uses_size);
}

}  // namespace taut::detail
