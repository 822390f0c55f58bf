#include "schedule/stage_data.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <numeric>
#include <unordered_set>

#include "runtime/refuse.h"

namespace taut::detail {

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

StageData& ScheduleData::find(const Tensor& tensor, Location where) {
  if (!tensor.defined()) refuse(where, {.cause = "the tensor is null", .hint = "assign to it first"});
  if (!stages.contains(tensor.shared().get())) {
    refuse(where, {.cause = fmt::format("{} is not in this schedule: none of its outputs reads it", tensor.name()),
                   .hint = "list it among the outputs, or use the schedule that it belongs to"});
  }
  return stage_of(tensor);
}

StageData& ScheduleData::add(const Tensor& tensor) {
  StageData stage{.definition = tensor.shared(), .formula = tensor->formula};
  stage.computed.where = tensor->where;
  const Formula& formula = stage.formula;
  if (formula.kind == Formula::Kind::map || formula.kind == Formula::Kind::reduction) {
    for (const Axis& axis : formula.axes) stage.leaves.push_back({axis});
  }
  for (const ReduceRange& range : formula.ranges) {
    // Updates of a scatter that differ in an axis which is itself an index never meet.
    stage.leaves.push_back({.axis = range.axis, .reduces = !contains(formula.targets, Expr(range.axis))});
  }
  return stages.emplace(tensor.shared().get(), std::move(stage)).first->second;
}

void ScheduleData::move_attachments(const StageData& from, const Axis& loop, StageData& to, const Axis& new_loop) {
  for (const Definition* guest : from.guests) {
    const auto move = [&](Placement& placement) {
      if (placement.stage != from.definition.get() || !placement.loop.same_as(loop)) return;
      placement = {Placement::Kind::at, to.definition.get(), new_loop};
      to.guests.insert(guest);
    };
    StageData& stage = stages.at(guest);
    move(stage.computed.value);
    if (stage.stored) move(stage.stored->value);
  }
}

std::vector<const StageData*> ScheduleData::in_order() const {
  std::vector<const StageData*> order;
  std::unordered_set<const StageData*> seen;
  // Each stage on the path, and its sources that are yet to be entered, last first.
  std::vector<std::pair<const StageData*, std::vector<Tensor>>> path{{nullptr, {outputs.rbegin(), outputs.rend()}}};
  while (path.size() > 1 || !path[0].second.empty()) {
    auto& [stage, sources] = path.back();
    if (sources.empty()) {
      order.push_back(stage);
      path.pop_back();
      continue;
    }
    const StageData& next = stage_of(sources.back());
    sources.pop_back();
    if (!seen.insert(&next).second) continue;
    const std::vector<Tensor> its_sources = next.formula.sources();
    path.emplace_back(&next, std::vector(its_sources.rbegin(), its_sources.rend()));
  }
  return order;
}

}  // namespace taut::detail
