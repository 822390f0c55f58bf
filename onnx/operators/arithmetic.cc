// The converters that compute element by element, or along axes.
#include <taut/operator.h>

#include "onnx/model.h"
#include "onnx/operators.h"

namespace taut::importer {
namespace {

using Unary = Tensor (*)(const Tensor&, Location);
using Binary = Tensor (*)(const op::Input&, const op::Input&, Location);
using Reduction = Tensor (*)(const Tensor&, const Integers&, const op::ReductionOptions&, Location);

Operator unary(Unary function) {
  return {[=](const Node& node) { return Tensors{function(node.input(0), nowhere)}; }};
}

// Before opset 7 an attribute says where the second operand lines up with the first.
Operator binary(Binary function) {
  const auto convert = [=](const Node& node) {
    const Tensor a = node.input(0);
    const Tensor b = node.input(1);
    const bool is_placed = flag(node, "broadcast") && node.has_attribute("axis");
    return Tensors{function(a, is_placed ? aligned(b, a, axis_of(node, 0, a.rank())) : b, nowhere)};
  };
  return {convert, {"axis", "broadcast"}};
}

// Any number of inputs, from the left: Sum(a, b, c) is (a + b) + c.
Operator variadic(Binary function) {
  return {[=](const Node& node) {
    Tensor result = node.input(0);
    for (int k = 1; k < node.input_count(); ++k) result = function(result, node.input(k), nowhere);
    return Tensors{result};
  }};
}

// ONNX rounds the quotient of integers toward zero.
Tensor divide(const op::Input& a, const op::Input& b, Location where) {
  return is_float(a.tensor.dtype()) ? op::divide(a, b, where) : op::truncated_divide(a, b, where);
}

Tensor reciprocal(const Tensor& x, Location where) { return op::divide(1, x, where); }

// A power of which the base is an integer, or the exponent has another type. The result has the type of the base.
Expr mixed_power(const Tuple& operands) {
  const Expr& base = operands[0];
  const Expr& exponent = operands[1];
  const Expr rounded = cast(base.dtype(), pow(cast(DType::f64, base), cast(DType::f64, exponent)));
  if (is_float(base.dtype()) || is_float(exponent.dtype())) return rounded;
  // A double has too few digits for the large powers of integers, so those are taken by repeated squaring. An
  // exponent of 64 or more overflows for any base but -1, 0 and 1.
  Expr exact = cast(base.dtype(), 1);
  Expr square = base;
  for (int bit = 1; bit < 64; bit *= 2, square = square * square) {
    exact = select(exponent / bit % 2 == 1, exact * square, exact);
  }
  return select(exponent >= 0 && exponent < 64, exact, rounded);
}

Tensor power(const op::Input& base, const op::Input& exponent, Location where) {
  // Exporters write a square as a power, which would cost many times a multiply.
  const Array known = exponent.tensor.rank() == 0 ? values_of(exponent.tensor) : Array();
  if (known.defined() && known.dtype() == DType::f32 && known.values<float>()[0] == 2) {
    return op::multiply(base, base, where);
  }
  // A small integer is exact in every float type, and op::pow multiplies it out.
  if (known.defined() && known.dtype() == DType::i64 && is_float(base.tensor.dtype())) {
    if (const int64_t n = known.values<int64_t>()[0]; n >= -2 && n <= 4) return op::pow(base, n, where);
  }
  const bool is_plain = is_float(base.tensor.dtype()) && base.tensor.dtype() == exponent.tensor.dtype();
  return is_plain ? op::pow(base, exponent, where) : op::elementwise("pow", {base, exponent}, mixed_power, where);
}

Tensors mod(const Node& node) {
  return {(flag(node, "fmod") ? op::truncated_mod : op::mod)(node.input(0), node.input(1), nowhere)};
}
Tensors where(const Node& node) { return {op::where(node.input(0), node.input(1), node.input(2))}; }
Tensors leaky_relu(const Node& node) { return {op::leaky_relu(node.input(0), node.attribute<double>("alpha", 0.01))}; }

// The bounds are attributes before opset 11, and optional inputs from then on.
Tensors clip(const Node& node) {
  const Tensor x = node.input(0);
  const auto bound = [&](int k, const std::string& name, const Expr& otherwise) -> op::Input {
    if (node.has_attribute(name)) return node.attribute<double>(name);
    return node.has_input(k) ? op::Input(node.input(k)) : otherwise;
  };
  return {op::clip(x, bound(1, "min", lowest(x.dtype())), bound(2, "max", highest(x.dtype())))};
}

Operator reduction(Reduction function) {
  const auto convert = [=](const Node& node) {
    const Tensor x = node.input(0);
    const Integers axes = integers_from(node, "axes", 1);
    if (axes.empty() && (x.rank() == 0 || flag(node, "noop_with_empty_axes"))) return Tensors{x};
    return Tensors{function(x, axes, {.keep_dims = flag(node, "keepdims", true)}, nowhere)};
  };
  return {convert, {"axes", "keepdims", "noop_with_empty_axes"}, {1}};
}

// `op::reduce_mean` takes only floats. The mean of integers is rounded toward zero.
Tensor mean(const Tensor& x, const Integers& axes, const op::ReductionOptions& options, Location where) {
  if (is_float(x.dtype())) return op::reduce_mean(x, axes, options, where);
  const Tensor total = op::reduce_sum(x, axes, options, where);
  // The count need not fit in the type of the elements.
  const DType wide = is_unsigned(x.dtype()) ? DType::u64 : DType::i64;
  const Tensor count = op::cast(op::divide(op::size(x), op::size(total)), wide);
  return op::cast(op::truncated_divide(total, count, where), x.dtype());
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

}  // namespace

Operators arithmetic_operators() {
  return {
      {"Abs", unary(op::abs)},
      {"Add", binary(op::add)},
      {"And", binary(op::logical_and)},
      {"ArgMax", position_of(op::argmax)},
      {"ArgMin", position_of(op::argmin)},
      {"Ceil", unary(op::ceil)},
      {"Clip", {clip, {"max", "min"}}},
      {"Cos", unary(op::cos)},
      {"Div", binary(divide)},
      {"Equal", binary(op::equal)},
      {"Erf", unary(op::erf)},
      {"Exp", unary(op::exp)},
      {"Floor", unary(op::floor)},
      {"Greater", binary(op::greater)},
      {"GreaterOrEqual", binary(op::greater_equal)},
      {"LeakyRelu", {leaky_relu, {"alpha"}}},
      {"Less", binary(op::less)},
      {"LessOrEqual", binary(op::less_equal)},
      {"Log", unary(op::log)},
      {"Max", variadic(op::maximum)},
      {"Min", variadic(op::minimum)},
      {"Mod", {mod, {"fmod"}}},
      {"Mul", binary(op::multiply)},
      {"Neg", unary(op::negative)},
      {"Not", unary(op::logical_not)},
      {"Or", binary(op::logical_or)},
      {"Pow", binary(power)},
      {"Reciprocal", unary(reciprocal)},
      {"ReduceMax", reduction(op::reduce_max)},
      {"ReduceMean", reduction(mean)},
      {"ReduceMin", reduction(op::reduce_min)},
      {"ReduceProd", reduction(op::reduce_prod)},
      {"ReduceSum", reduction(op::reduce_sum)},
      {"Relu", unary(op::relu)},
      {"Sigmoid", unary(op::sigmoid)},
      {"Sin", unary(op::sin)},
      {"Sqrt", unary(op::sqrt)},
      {"Sub", binary(op::subtract)},
      {"Sum", variadic(op::add)},
      {"Tanh", unary(op::tanh)},
      {"Where", {where}},
  };
}

}  // namespace taut::importer
