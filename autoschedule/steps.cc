// A short reduction inside each step of another, as for the dot products of groups of quantized weights:
//
//   for j_outer: for k:
//     unrolled for l: vectorized for j_inner: inner(k, j) += ...
//     vectorized for j_inner: root(j) += ...
#include "autoschedule/estimates.h"
#include "autoschedule/scheduler.h"

namespace taut::detail {

SizedLoops schedule_in_steps(const Scheduler& scheduler, const StagePlan& root, const StagePlan& inner) {
  constexpr int64_t accumulators = 4;           // So that no addition waits for the one before.
  constexpr int64_t largest_inner_window = 32;  // One group of quantized weights.
  const Location where = scheduler.where;
  const int64_t width = accumulators * scheduler.target.lanes(root.formula.values()[0]->type);
  SizedLoops loops = own_loops(root.tensor);
  loops.resize(last_long_axis(root.tensor) + 1);
  const Axis step = root.formula.ranges()[0].axis;
  const auto [vectors, lane] = scheduler.split(root.tensor, loops.back(), width);
  scheduler.s[root.tensor].reorder({step, lane}, where).vectorize(lane, where);
  loops.back() = vectors;

  const Axis inner_lane =
      scheduler.split(inner.tensor, own_loops(inner.tensor)[last_long_axis(inner.tensor)], width).second;
  scheduler.unroll_window(inner, largest_inner_window);
  scheduler.s[inner.tensor]
      .compute_at(scheduler.s[root.tensor], step, where)
      .reorder(axes_of(reduction_loops(inner), {inner_lane}), where)
      .vectorize(inner_lane, where);
  return loops;
}

}  // namespace taut::detail
