#include "autoschedule/scheduler.h"

#include <ranges>

#include "autoschedule/estimates.h"

namespace taut::detail {

SizedLoops own_loops(const Tensor& tensor) {
  SizedLoops loops;
  for (int d = 0; d < tensor.rank(); ++d) loops.push_back({tensor.axis(d), estimate(tensor.shape()[d])});
  return loops;
}

SizedLoops reduction_loops(const StagePlan& stage) {
  SizedLoops loops;
  for (const ReduceRange& range : stage.formula.ranges()) loops.push_back({range.axis, stage.steps(range)});
  return loops;
}

std::vector<Axis> axes_of(const SizedLoops& loops, const std::vector<Axis>& inner) {
  std::vector<Axis> axes;
  for (const SizedLoop& loop : loops) axes.push_back(loop.axis);
  axes.insert(axes.end(), inner.begin(), inner.end());
  return axes;
}

std::pair<SizedLoop, Axis> Scheduler::split(const Tensor& tensor, const SizedLoop& loop, int64_t factor) const {
  const auto [outer, inner] = s[tensor].split(loop.axis, factor, {}, where);
  return {{outer, (loop.extent + factor - 1) / factor}, inner};
}

Axis Scheduler::fuse(const Tensor& tensor, const SizedLoops& loops) const {
  return loops.size() == 1 ? loops[0].axis : s[tensor].fuse(axes_of(loops), where);
}

void Scheduler::unroll_window(const StagePlan& stage, int64_t most_copies) const {
  if (stage.nodes > most_repeated_nodes) return;
  for (const ReduceRange& range : std::views::reverse(stage.formula.ranges())) {
    const int64_t extent = range.extent().as_int().value_or(INT64_MAX);
    if (extent > most_copies) return;
    if (extent < 2) continue;
    s[stage.tensor].unroll(range.axis, where);
    most_copies /= extent;
  }
}

// for strip: for step: for square in 0..2: unrolled for row: vectorized for lane
SizedLoops Scheduler::transpose_in_tiles(const Tensor& tensor, int across, int along, int64_t lanes) const {
  SizedLoops loops = own_loops(tensor);
  const auto [step, row] = split(tensor, loops[across], lanes);
  const auto [strip, column] = split(tensor, loops[along], 2 * lanes);
  const auto [square, lane] = s[tensor].split(column, lanes, {}, where);
  loops.erase(loops.begin() + std::max(across, along));
  loops.erase(loops.begin() + std::min(across, along));
  loops.insert(loops.end(), {strip, step});
  s[tensor].reorder(axes_of(loops, {square, row, lane}), where).unroll(row, where).vectorize(lane, where);
  return loops;
}

}  // namespace taut::detail
