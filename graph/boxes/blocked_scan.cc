#include "graph/boxes/blocked_scan.h"

#include "graph/boxes/restate.h"
#include "schedule/stage_data.h"

namespace taut::detail {
namespace {

Combiner giving_its_state(Combiner combiner) {
  combiner.finish = combiner.state;
  return combiner;
}

}  // namespace

BlockedScan::BlockedScan(Tensor scan, int64_t length)
    : tensor_(std::move(scan)),
      scan_(std::get<Formula::Scan>(tensor_->formula.body)),
      extent_(tensor_.shape()[scan_.axis]),
      length_(length) {}

Formula::Scan BlockedScan::at_step(const std::vector<Axis>& axes, const Expr& step) const {
  const Expr steps = (axes[0] * length_) + step;
  Tuple indices(axes.begin() + 1, axes.end());
  indices.insert(indices.begin() + scan_.axis, position_of(steps));
  Formula formula = tensor_->formula;
  formula.transform(substitution(pair_up(as_exprs(formula.axes), indices)));
  Formula::Scan scan = std::get<Formula::Scan>(formula.body);
  scan.where = steps < extent_ && scan.where;
  scan.reverse = false;
  return scan;
}

Tensor BlockedScan::of_states(const char* suffix, Formula formula) const {
  Tuple shape = tensor_.shape();
  shape.erase(shape.begin() + scan_.axis);
  shape.insert(shape.begin(), ceil_div(extent_, length_));
  std::vector<DType> types;
  for (const Expr& member : scan_.combiner.state) types.push_back(member->type);
  return define(tensor_->name + suffix, shape, types, std::move(formula), tensor_->where)[0];
}

Tensor BlockedScan::totals() const {
  const std::vector<Axis> axes = new_axes(tensor_.rank());
  const Axis step = new_axis("step");
  const Formula::Scan scan = at_step(axes, step);
  const ReduceRange steps{step, integer(0), integer(length_)};
  return of_states(".total",
                   {axes, Formula::Reduction{{steps}, scan.values, scan.where, giving_its_state(scan.combiner)}});
}

Tensor BlockedScan::carries(const std::vector<Tensor>& totals) const {
  const std::vector<Axis> axes = new_axes(tensor_.rank());
  Tuple before = as_exprs(axes), values;
  before[0] = before[0] - 1;
  for (const Tensor& total : totals) values.push_back(read(total, before));
  const Tuple initial = at_step(axes, integer(0)).initial;
  return of_states(".carry",
                   {axes, Formula::Scan{0, false, initial, values, axes[0] > 0, giving_its_state(scan_.combiner)}});
}

Tensor BlockedScan::within_blocks(const std::vector<Tensor>& carries) const {
  std::vector<Axis> axes = new_axes(tensor_.rank());
  const Axis step = new_axis("step");
  Formula::Scan scan = at_step(axes, step);
  scan.initial = reads_at(carries, axes);
  axes.insert(axes.begin() + ++scan.axis, step);
  Tuple shape = carries[0].shape();
  shape.insert(shape.begin() + scan.axis, integer(length_));
  return define(tensor_->name + ".block", shape, tensor_->types, {axes, scan}, tensor_->where)[0];
}

Tensor BlockedScan::whole(const Tensor& within_blocks) const {
  const std::vector<Axis> axes = new_axes(tensor_.rank());
  Tuple indices = as_exprs(axes), values;
  const Expr steps = position_of(indices[scan_.axis]);
  indices[scan_.axis] = steps % length_;
  indices.insert(indices.begin(), steps / length_);
  for (const Tensor& result : results_with(within_blocks)) values.push_back(read(result, indices));
  return define(tensor_->name, tensor_.shape(), tensor_->types, {axes, Formula::Map{values}}, tensor_->where)[0];
}

}  // namespace taut::detail
