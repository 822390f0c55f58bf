#include "schedule/stage_data.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <numeric>

#include "runtime/refuse.h"
#include "schedule/intrinsic.h"
#include "te/tensor/meaning.h"
#include "te/tensor/operator.h"

namespace taut::detail {

bool StageData::writes_vectors() const {
  return std::ranges::any_of(leaves,
                             [](const Leaf& leaf) { return leaf.kind == LoopKind::vectorized && !leaf.reduces; });
}

bool StageData::uses_tensor_cores() const { return tensorized && tensorized->value.intrinsic->is_tensor_core; }

std::optional<size_t> StageData::position_of(const Axis& loop) const {
  const auto leaf = std::ranges::find_if(leaves, [&](const Leaf& other) { return other.axis.same_as(loop); });
  return leaf == leaves.end() ? std::nullopt : std::optional<size_t>(leaf - leaves.begin());
}

std::vector<int> StageData::storage_order() const {
  if (storage.order) return storage.order->value;
  std::vector<int> order(formula.axes.size());
  std::iota(order.begin(), order.end(), 0);
  return order;
}

std::string StageData::describe_loops() const {
  std::vector<std::string> names;
  for (const Leaf& leaf : leaves) names.push_back(leaf.axis.name());
  return names.empty() ? name() + " has no loops" : fmt::format("loops of {}: {}", name(), fmt::join(names, ", "));
}

Formula StageData::meaning() const {
  if (!origin) return formula;
  Formula derived = meaning_of(*origin);
  for (const FormulaEdit& edit : edits) derived = edit(std::move(derived));
  return derived;
}

void StageData::edit_formula(FormulaEdit edit) {
  formula = edit(formula);
  edits.push_back(std::move(edit));
}

void StageData::replace_formula(Formula plain) {
  formula = std::move(plain);
  origin = nullptr;
  edits.clear();
}

void StageData::derive_from(const StageData& other, FormulaEdit edit) {
  origin = other.origin;
  edits = other.edits;
  edits.push_back(std::move(edit));
}

StageData& ScheduleData::find(const Tensor& tensor, Location where) {
  if (!tensor.defined()) refuse(where, {.cause = "the tensor is null", .hint = "assign to it first"});
  if (!stages.contains(tensor.shared().get())) {
    refuse(where, {.cause = fmt::format("{} is not in this schedule: none of its outputs reads it", tensor.name()),
                   .hint = "list it among the outputs, or use the schedule that it belongs to"});
  }
  return stage_of(tensor);
}

StageData& ScheduleData::add(const Tensor& tensor) {
  StageData stage{.definition = tensor.shared(), .formula = tensor->formula, .number = by_number.size()};
  stage.origin = stage.definition.get();
  by_number.push_back(stage.tensor());
  stage.computed.where = tensor->where;
  if (const auto* round = tensor->formula.as<Formula::Round>()) {
    // A definition takes it for data. To bound inference it is the loop's variable, so regions can follow it.
    stage.replace_formula({.body = Formula::Map{{round->range.axis}}});
    stage.computed.value.kind = Placement::Kind::inlined;
  }
  const Formula& formula = stage.formula;
  if (formula.is_per_element()) {
    for (const Axis& axis : formula.axes) {
      stage.leaves.push_back({.axis = axis, .reduces = contains(formula.reduction_axes(), axis)});
    }
  }
  for (const ReduceRange& range : formula.ranges()) {
    // Updates of a scatter that differ in an axis which is itself an index never meet.
    stage.leaves.push_back({.axis = range.axis, .reduces = !contains(formula.targets(), Expr(range.axis))});
  }
  return stages.emplace(tensor.shared().get(), std::move(stage)).first->second;
}

void ScheduleData::move_attachments(const StageData& from, const Axis& loop, StageData& to, const Axis& new_loop) {
  for (const Definition* producer : from.attached) {
    const auto move = [&](Placement& placement) {
      if (placement.stage != from.definition.get() || !placement.loop.same_as(loop)) return;
      placement = {Placement::Kind::at, to.definition.get(), new_loop};
      to.attached.insert(producer);
    };
    StageData& stage = stages.at(producer);
    move(stage.computed.value);
    if (stage.stored) move(stage.stored->value);
  }
}

void ScheduleData::hand_over_reduction_loops(StageData& from, StageData& to) {
  for (const Leaf& leaf : from.leaves) {
    if (!leaf.reduces) continue;
    Leaf& new_leaf = to.leaves[to.position_of(leaf.axis).value_or(0)];
    const bool still_reduces = new_leaf.reduces;  // The loop that rfactor factors does not.
    new_leaf = leaf;
    new_leaf.reduces = still_reduces;
    if (leaf.kind != LoopKind::serial) to.loops_changed = leaf.marked;
    if (!leaf.prefetches.empty()) to.loops_changed = leaf.prefetches[0].where;
    move_attachments(from, leaf.axis, to, leaf.axis);
  }
  std::erase_if(from.leaves, [](const Leaf& leaf) { return leaf.reduces; });
  from.caches.push_back(to.definition.get());
}

std::vector<const StageData*> ScheduleData::in_order() const {
  // The results of one stage are different tensors, so each stage goes by its first.
  const auto stages_of = [&](std::vector<Tensor> tensors) {
    for (Tensor& tensor : tensors) tensor = stage_of(tensor).tensor();
    return tensors;
  };
  const auto sources_of = [&](const Tensor& tensor) { return stages_of(stage_of(tensor).formula.sources()); };
  std::vector<const StageData*> order;
  for (const Tensor& tensor : producers_first(stages_of(outputs), sources_of)) order.push_back(&stage_of(tensor));
  return order;
}

void change_all_or_nothing(Schedule& schedule, const std::function<void(Schedule& draft)>& change) {
  Schedule draft = schedule;
  change(draft);
  *schedule.shared() = std::move(*draft.shared());
}

std::vector<Expr> reads_at(const std::vector<Tensor>& tensors, const std::vector<Axis>& axes) {
  std::vector<Expr> reads;
  for (const Tensor& tensor : tensors) reads.push_back(read(tensor, as_exprs(axes)));
  return reads;
}

}  // namespace taut::detail
