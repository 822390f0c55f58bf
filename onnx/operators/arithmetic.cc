// The converters that compute element by element.
#include <taut/operator.h>

#include <limits>

#include "onnx/model.h"
#include "onnx/operators.h"

namespace taut::importer {
namespace {

using Unary = Tensor (*)(const Tensor&, Location);
using Binary = Tensor (*)(const op::Input&, const op::Input&, Location);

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

// Any number of inputs, from the left: Max(a, b, c) is max(max(a, b), c).
Operator variadic(Binary function) {
  return {[=](const Node& node) {
    Tensor result = node.input(0);
    for (int k = 1; k < node.input_count(); ++k) result = function(result, node.input(k), nowhere);
    return Tensors{result};
  }};
}

// Sum and Mean, which round once.
Operator total_of_inputs(bool is_mean) {
  return {[=](const Node& node) {
    Tensor total = to_working_type(node.input(0));
    for (int k = 1; k < node.input_count(); ++k) total = op::add(total, to_working_type(node.input(k)));
    return Tensors{to_type(is_mean ? op::divide(total, node.input_count()) : total, node.input(0).dtype())};
  }};
}

// ONNX rounds the quotient of integers toward zero.
Tensor divide(const op::Input& a, const op::Input& b, Location where) {
  return is_float(a.tensor.dtype()) ? op::divide(a, b, where) : op::truncated_divide(a, b, where);
}

Tensor reciprocal(const Tensor& x, Location where) { return op::divide(1, x, where); }

// Opset 9 takes integers too.
Tensor error_function(const Tensor& x, Location where) {
  return is_float(x.dtype()) ? op::erf(x, where) : op::cast(op::erf(op::cast(x, DType::f32), where), x.dtype());
}

Tensor sign(const Tensor& x, Location where) {
  const auto of_element = [type = x.dtype()](const Tuple& v) {
    return select(v[0] != v[0], v[0], cast(type, v[0] > 0) - cast(type, v[0] < 0));
  };
  return op::elementwise("sign", {x}, of_element, where);
}

Tensor is_nan(const Tensor& x, Location where) { return op::not_equal(x, x, where); }

Tensors is_infinite(const Node& node) {
  const Tensor x = node.input(0);
  if (!is_float(x.dtype())) throw Error("its input must hold floats");
  return {op::elementwise("is_infinite", {x}, [&](const Tuple& v) {
    return (v[0] == highest(x.dtype()) && flag(node, "detect_positive", true)) ||
           (v[0] == lowest(x.dtype()) && flag(node, "detect_negative", true));
  })};
}

Tensors bit_shift(const Node& node) {
  if (!node.has_attribute("direction")) throw Error("the attribute \"direction\" is missing");
  const auto shift = choice<Binary>(node, "direction", {{"LEFT", op::shift_left}, {"RIGHT", op::shift_right}});
  return {shift(node.input(0), node.input(1), nowhere)};
}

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
Tensors bias_add(const Node& node) { return {op::add(op::add(node.input(0), node.input(1)), node.input(2))}; }

double largest_finite(DType type) {
  if (type == DType::f16) return 0x1.ffcp15;
  if (type == DType::bf16) return 0x1.fep127;
  return type == DType::f32 ? std::numeric_limits<float>::max() : std::numeric_limits<double>::max();
}

// The bounds are attributes before opset 11, and optional inputs from then on. Without them no result is infinite.
Tensors clip(const Node& node) {
  const Tensor x = node.input(0);
  const DType type = x.dtype();
  const double largest = largest_finite(node.opset() < 11 && type == DType::f64 ? DType::f32 : type);
  const auto bound = [&](int k, const std::string& name, double of_floats, const Expr& of_integers) -> op::Input {
    if (node.has_attribute(name)) return node.attribute<double>(name);
    if (node.has_input(k)) return node.input(k);
    return is_float(type) ? of_floats : of_integers;
  };
  return {op::clip(x, bound(1, "min", -largest, lowest(type)), bound(2, "max", largest, highest(type)))};
}

}  // namespace

Operators arithmetic_operators() {
  return {
      {"Abs", unary(op::abs)},
      {"Acos", unary(op::acos)},
      {"Acosh", unary(op::acosh)},
      {"Add", binary(op::add)},
      {"And", binary(op::logical_and)},
      {"Asin", unary(op::asin)},
      {"Asinh", unary(op::asinh)},
      {"Atan", unary(op::atan)},
      {"Atanh", unary(op::atanh)},
      {"BitShift", {bit_shift, {"direction"}}},
      {"BitwiseAnd", binary(op::bitwise_and)},
      {"BitwiseNot", unary(op::bitwise_not)},
      {"BitwiseOr", binary(op::bitwise_or)},
      {"BitwiseXor", binary(op::bitwise_xor)},
      {"Ceil", unary(op::ceil)},
      {"Clip", {clip, {"max", "min"}}},
      {"Cos", unary(op::cos)},
      {"Cosh", unary(op::cosh)},
      {"Div", binary(divide)},
      {"Equal", binary(op::equal)},
      {"Erf", unary(error_function)},
      {"Exp", unary(op::exp)},
      {"Expm1", unary(op::expm1)},
      {"Floor", unary(op::floor)},
      {"Greater", binary(op::greater)},
      {"GreaterOrEqual", binary(op::greater_equal)},
      {"IsInf", {is_infinite, {"detect_negative", "detect_positive"}}},
      {"IsNaN", unary(is_nan)},
      {"Less", binary(op::less)},
      {"LessOrEqual", binary(op::less_equal)},
      {"Log", unary(op::log)},
      {"Log1p", unary(op::log1p)},
      {"Max", variadic(op::maximum)},
      {"Mean", total_of_inputs(true)},
      {"Min", variadic(op::minimum)},
      {"Mod", {mod, {"fmod"}}},
      {"Mul", binary(op::multiply)},
      {"Neg", unary(op::negative)},
      {"Not", unary(op::logical_not)},
      {"Or", binary(op::logical_or)},
      {"Pow", binary(power)},
      {"Reciprocal", unary(reciprocal)},
      {"Round", unary(op::round)},
      {"Sign", unary(sign)},
      {"Sin", unary(op::sin)},
      {"Sinh", unary(op::sinh)},
      {"Sqrt", unary(op::sqrt)},
      {"Sub", binary(op::subtract)},
      {"Sum", total_of_inputs(false)},
      {"Tan", unary(op::tan)},
      {"Where", {where}},
      {"Xor", binary(op::not_equal)},
      {"com.microsoft.BiasAdd", {bias_add}},
  };
}

}  // namespace taut::importer
