// The converters that reduce or scan along axes.
#include <taut/ops_math.h>
#include <taut/scan.h>

#include "onnx/operators.h"

namespace taut::importer {
namespace {

using Reduction = Tensor (*)(const Tensor&, const Integers&, const op::ReductionOptions&, Location);

// The result has the type of the input, whichever the function works in.
Operator reduction(Reduction function) {
  const auto convert = [=](const Node& node) {
    const Tensor x = node.input(0);
    const Integers axes = integers_from(node, "axes", 1);
    // To reduce over no axes is to reduce over a new one of extent 1: ReduceL1 then still takes absolute values.
    const bool has_none = axes.empty() && (x.rank() == 0 || flag(node, "noop_with_empty_axes"));
    const Tensor y = has_none ? function(op::expand_dims(x, {0}), {0}, {}, nowhere)
                              : function(x, axes, {.keep_dims = flag(node, "keepdims", true)}, nowhere);
    return Tensors{to_type(y, x.dtype())};
  };
  return {convert, {"axes", "keepdims", "noop_with_empty_axes"}, {1}};
}

// For the functions of floats, of which ONNX truncates the result if it was given integers.
Tensor as_reals(const Tensor& x) { return is_integer(x.dtype()) ? op::cast(x, DType::f64) : to_working_type(x); }

// The mean of integers is rounded toward zero. Their sum may overflow any type, so each is divided first:
//
//   mean(x) = sum(x / n) + sum(x % n) / n
Tensor mean(const Tensor& x, const Integers& axes, const op::ReductionOptions& options, Location where) {
  if (!is_integer(x.dtype())) return op::reduce_mean(x, axes, options, where);
  const Tensor wide = to_type(x, is_unsigned(x.dtype()) ? DType::u64 : DType::i64);
  Expr count = cast(wide.dtype(), 1);
  for (const int64_t axis : axes.empty() ? axes_between(0, x.rank()) : axes) {
    count = count * cast(wide.dtype(), x.shape()[counted_from_0(axis, x.rank())]);
  }
  const Tensor quotients = op::reduce_sum(op::divide(wide, count), axes, options, where);
  const Tensor remainders = op::reduce_sum(op::mod(wide, count), axes, options, where);
  return op::elementwise("mean", {quotients, remainders}, [&](const Tuple& v) {
    const Expr rounded_down = v[0] + (v[1] / count);
    return rounded_down + select(rounded_down < 0 && v[1] % count != 0, 1, 0);
  });
}

Tensor l1_norm(const Tensor& x, const Integers& axes, const op::ReductionOptions& options, Location where) {
  return op::reduce_sum(op::abs(x), axes, options, where);
}

Tensor sum_of_squares(const Tensor& x, const Integers& axes, const op::ReductionOptions& options, Location where) {
  const Tensor wide = to_working_type(x);
  return op::reduce_sum(op::multiply(wide, wide), axes, options, where);
}

Tensor l2_norm(const Tensor& x, const Integers& axes, const op::ReductionOptions& options, Location where) {
  return op::sqrt(sum_of_squares(as_reals(x), axes, options, where));
}

Tensor log_of_sum(const Tensor& x, const Integers& axes, const op::ReductionOptions& options, Location where) {
  return op::log(op::reduce_sum(as_reals(x), axes, options, where));
}

Tensor log_of_sum_of_exp(const Tensor& x, const Integers& axes, const op::ReductionOptions& options, Location where) {
  return op::reduce_logsumexp(as_reals(x), axes, options, where);
}

// ArgMax and ArgMin.
Operator position_of(Tensor (*best)(const Tensor&, int64_t, const op::ArgOptions&, Location)) {
  const auto convert = [=](const Node& node) {
    const op::Ties ties = flag(node, "select_last_index") ? op::Ties::last : op::Ties::first;
    return Tensors{
        best(node.input(0), node.attribute<int64_t>("axis", 0), {flag(node, "keepdims", true), ties}, nowhere)};
  };
  return {convert, {"axis", "keepdims", "select_last_index"}};
}

// CumSum and CumProd.
Operator cumulative(Tensor (*function)(const Tensor&, int64_t, const op::CumsumOptions&, Location)) {
  const auto convert = [=](const Node& node) {
    const std::vector<Expr> axis = node.elements(1);
    if (axis.size() != 1) throw Error("its axis must be one number");
    const op::CumsumOptions options{.reverse = flag(node, "reverse"), .exclusive = flag(node, "exclusive")};
    return Tensors{function(node.input(0), fixed(node, axis[0], "its axis"), options, nowhere)};
  };
  return {convert, {"exclusive", "reverse"}, {1}};
}

// The state is the greatest value so far, and the sum of exp(x - that) over all the values but that one.
Tensors running_log_of_sum_of_exp(const Node& node) {
  const Tensor x = to_working_type(node.input(0));
  if (!is_float(x.dtype())) throw Error("its input must hold floats");
  const auto merged = [](const Tuple& a, const Tuple& b) {
    const Expr scale = select(a[0] == b[0], 1, exp(-abs(a[0] - b[0])));  // Equal infinities have no difference.
    return Tuple{max(a[0], b[0]), select(a[0] < b[0], b[1] + ((a[1] + 1) * scale), a[1] + ((b[1] + 1) * scale))};
  };
  const Reducer reducer = Reducer::of_tuples({lowest(x.dtype()), cast(x.dtype(), -1)}, merged, Algebra::commutative);
  const auto values = [&](const Tuple& i) { return Tuple{x(i), cast(x.dtype(), 0)}; };
  const Tensors state = scan_tuple(x.shape(), axis_of(node, 0, x.rank()), reducer, values, {}, "state");
  return {to_type(op::add(state[0], op::log1p(state[1])), node.input(0).dtype())};
}

// 1 at the first greatest value along an axis, and 0 elsewhere.
Tensor hardmax(const Tensor& x, int64_t axis, Location where) {
  if (x.shape()[axis].as_int() == 0) return x;
  const Tensor best = op::argmax(x, axis, {.keep_dims = true}, where);
  return op::cast(op::equal(best, aligned(op::arange(0, x.shape()[axis]), x, axis)), x.dtype());
}

// Softmax and its kin. Before opset 13 they work on all the axes from `axis` on.
Operator softmax(Tensor (*function)(const Tensor&, int64_t, Location)) {
  const auto convert = [=](const Node& node) {
    const Tensor x = node.input(0);
    const int axis = axis_of(node, node.opset() < 13 ? std::min(1, x.rank() - 1) : -1, x.rank());
    if (node.opset() >= 13 || axis == x.rank() - 1) return Tensors{function(x, axis, nowhere)};
    return Tensors{op::reshape(function(op::batch_flatten(x, axis), 1, nowhere), x.shape())};
  };
  return {convert, {"axis"}};
}

}  // namespace

Operators reduction_operators() {
  return {
      {"ArgMax", position_of(op::argmax)},
      {"ArgMin", position_of(op::argmin)},
      {"CumProd", cumulative(op::cumprod)},
      {"CumSum", cumulative(op::cumsum)},
      {"Hardmax", softmax(hardmax)},
      {"LogCumSumExp", {running_log_of_sum_of_exp, {"axis"}}},
      {"LogSoftmax", softmax(op::log_softmax)},
      {"ReduceL1", reduction(l1_norm)},
      {"ReduceL2", reduction(l2_norm)},
      {"ReduceLogSum", reduction(log_of_sum)},
      {"ReduceLogSumExp", reduction(log_of_sum_of_exp)},
      {"ReduceMax", reduction(op::reduce_max)},
      {"ReduceMean", reduction(mean)},
      {"ReduceMin", reduction(op::reduce_min)},
      {"ReduceProd", reduction(op::reduce_prod)},
      {"ReduceSum", reduction(op::reduce_sum)},
      {"ReduceSumSquare", reduction(sum_of_squares)},
      {"Softmax", softmax(op::softmax)},
  };
}

}  // namespace taut::importer
