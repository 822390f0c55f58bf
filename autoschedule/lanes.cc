#include "autoschedule/lanes.h"

#include "autoschedule/estimates.h"
#include "autoschedule/periods.h"

namespace taut::detail {

int64_t lanes_of(const StagePlan& stage, const Target& target) {
  const int d = last_long_axis(stage.tensor);
  int64_t lanes = target.lanes(stage.formula.values()[0]->type);
  for (const Expr& read : stage.reads) {
    if (d >= 0 && uses(read, stage.formula.axes[d])) lanes = std::min(lanes, target.lanes(read->type));
  }
  return lanes;
}

// Its own axis is preferred, because the lanes then need not be combined at the end.
bool reduces_in_lanes(const StagePlan& stage, const Target& target) {
  const Formula& formula = stage.formula;
  if (!stage.reduces() || formula.ranges().empty() || formula.combiner().algebra != Algebra::commutative) return false;
  const int64_t half_a_vector = lanes_of(stage, target) / 2;
  const int d = last_long_axis(stage.tensor);
  const bool own_axis_is_short = (d < 0 ? 1 : estimate(stage.tensor.shape()[d])) < half_a_vector;
  if (!own_axis_is_short && d >= 0 && is_dense_along(stage.reads, formula.axes[d])) return false;

  const ReduceRange& last = formula.ranges().back();
  if (estimate(last.extent()) < std::min<int64_t>(half_a_vector, 4)) return false;
  return own_axis_is_short || is_dense_along(stage.reads, last.axis) ||
         period_along(stage, last.axis, last.end, true) > 1;
}

std::optional<int> transposed_axis(const StagePlan& stage, const Target& target) {
  const int last = last_long_axis(stage.tensor);
  const auto fills_a_vector = [&](int d) { return estimate(stage.tensor.shape()[d]) >= lanes_of(stage, target); };
  if (stage.reduces() || last < 1 || !fills_a_vector(last)) return {};
  for (const Expr& read : stage.reads) {
    if (std::abs(stride_of(read, stage.formula.axes[last]).value_or(0)) <= 1) continue;
    for (int d = last - 1; d >= 0; --d) {
      if (fills_a_vector(d) && stride_of(read, stage.formula.axes[d]) == 1) return d;
    }
  }
  return {};
}

}  // namespace taut::detail
