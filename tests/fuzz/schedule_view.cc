#include "tests/fuzz/schedule_view.h"

#include <algorithm>

namespace taut::fuzz {

std::optional<int64_t> extent_of(const detail::StageData& stage, const Axis& loop) {
  for (const detail::Relation& relation : stage.relations) {
    if (const auto* fuse = std::get_if<detail::Fuse>(&relation)) {
      if (!fuse->fused.same_as(loop)) continue;
      const auto outer = extent_of(stage, fuse->outer);
      const auto inner = extent_of(stage, fuse->inner);
      return outer && inner ? std::optional(*outer * *inner) : std::nullopt;
    }
    const auto& split = std::get<detail::Split>(relation);
    if (loop.same_as(split.by == detail::Split::By::factor ? split.inner : split.outer)) {
      return split.by == detail::Split::By::factor || extent_of(stage, split.parent) ? std::optional(split.count)
                                                                                     : std::nullopt;
    }
    if (loop.same_as(split.outer) || loop.same_as(split.inner)) {
      const auto whole = extent_of(stage, split.parent);
      return whole ? std::optional((*whole + split.count - 1) / split.count) : std::nullopt;
    }
  }
  for (size_t d = 0; d < stage.formula.axes.size(); ++d) {
    if (stage.formula.axes[d].same_as(loop)) return stage.definition->shape[d].as_int();
  }
  for (const detail::ReduceRange& range : stage.formula.ranges()) {
    if (range.axis.same_as(loop)) return (range.end - range.begin).as_int();
  }
  return std::nullopt;
}

std::vector<Tensor> ScheduleView::readers_of(const Tensor& tensor) const {
  const auto is_it = [&](const Tensor& source) { return source.shared() == tensor.shared(); };
  std::vector<Tensor> readers;
  for (const Tensor& stage : program_.stages) {
    if (std::ranges::any_of(data(stage).formula.sources(), is_it)) readers.push_back(stage);
  }
  return readers;
}

std::vector<Tensor> ScheduleView::readers_past_inlining(const Tensor& tensor) const {
  std::vector<Tensor> readers;
  for (const Tensor& stage : readers_of(tensor)) {
    for (const Tensor& reader : data(stage).is_inlined() ? readers_past_inlining(stage) : std::vector{stage}) {
      if (!detail::contains(readers, reader)) readers.push_back(reader);
    }
  }
  return readers;
}

bool ScheduleView::is_made_of_constants(const Tensor& tensor) const {
  const detail::Formula& formula = data(tensor).formula;
  if (formula.is<detail::Formula::Placeholder>() || formula.is<detail::Formula::Extern>() ||
      tensor->formula.is_of_recurrence()) {
    return false;
  }
  return std::ranges::all_of(tensor.shape(), [](const Expr& extent) { return extent.as_int().has_value(); }) &&
         std::ranges::all_of(formula.sources(), [&](const Tensor& source) { return is_made_of_constants(source); });
}

size_t ScheduleView::loops_with_attachments(const Tensor& stage) const {
  size_t depth = 0;
  for (const Tensor& other : program_.stages) {
    const LoopLevel level = level_of(other);
    if (level.stage.same_as(stage)) depth = std::max(depth, level.depth);
  }
  return depth;
}

bool ScheduleView::is_slid_over(const Tensor& stage) const {
  const auto is_in_stage = [&](const LoopLevel& level) { return level.stage.same_as(stage); };
  return std::ranges::any_of(program_.stages, [&](const Tensor& other) {
    return data(other).stored && std::ranges::any_of(levels_around(other), is_in_stage);
  });
}

LoopLevel ScheduleView::level_of(const Tensor& stage) const {
  const detail::Placement& placement = data(stage).computed.value;
  if (placement.kind != detail::Placement::Kind::at) return {};
  for (const Tensor& consumer : program_.stages) {
    if (consumer.shared().get() != placement.stage) continue;
    if (const auto position = data(consumer).position_of(placement.loop)) return {consumer, *position + 1};
  }
  return {};
}

std::vector<LoopLevel> ScheduleView::levels_down_to(LoopLevel level) const {
  std::vector<LoopLevel> levels;
  for (; level.stage.defined() && levels.size() < 100; level = level_of(level.stage)) {
    for (; level.depth > 0; --level.depth) levels.insert(levels.begin(), level);
  }
  return levels;
}

}  // namespace taut::fuzz
