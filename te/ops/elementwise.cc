// Operators that work element by element. Each is one stage that reads its inputs through broadcasting:
//
//   add(a, b) of the shapes (3, 1) and (4)    is    compute({3, 4}, a(i, 0) + b(j))
#include <bit>
#include <numbers>

#include "te/ops/call.h"
#include "te/tensor/definition.h"

namespace taut::op {
namespace {

// The type that the numbers among some inputs take: that of the first tensor of numbers, or else of the first number.
DType leading_type(const std::vector<Input>& inputs) {
  for (const Input& input : inputs) {
    if (input.tensor.defined() && input.tensor.dtype() != DType::boolean) return input.tensor.dtype();
  }
  const auto scalar = std::ranges::find_if(inputs, [](const Input& input) { return input.scalar.defined(); });
  return scalar == inputs.end() ? DType::boolean : scalar->scalar.dtype();
}

std::vector<Tensor> add_inputs(Call& call, const std::vector<Input>& inputs) {
  const DType like = leading_type(inputs);
  std::vector<Tensor> tensors;
  for (const Input& input : inputs) tensors.push_back(call.add_input(input, like));
  return tensors;
}

// Expects that all are of this kind, and that their types mix.
void expect_alike(const Call& call, Kind kind, const std::vector<Tensor>& tensors) {
  DType type = tensors[0].dtype();
  for (const Tensor& tensor : tensors) {
    call.expect(kind, tensor);
    type = call.common_type(type, tensor.dtype());
  }
}

// Applies `function` to one element of each tensor.
Tensor map(Call& call, const std::vector<Tensor>& tensors, const Element& function) {
  Tuple shape;
  for (const Tensor& tensor : tensors) shape = call.broadcast(shape, tensor.shape());
  return call.define({}, shape, [&](const Tuple& i) {
    Tuple elements;
    for (const Tensor& tensor : tensors) elements.push_back(broadcast_read(tensor, i));
    return function(elements);
  });
}

Tensor map(std::string_view name, Kind kind, const std::vector<Input>& inputs, const Element& function,
           Location where) {
  Call call(name, {}, where);
  const std::vector<Tensor> tensors = add_inputs(call, inputs);
  expect_alike(call, kind, tensors);
  return map(call, tensors, function);
}

Tensor unary(std::string_view name, Kind kind, const Tensor& x, Expr (*function)(const Operand&), Location where) {
  return map(name, kind, {x}, [&](const Tuple& v) { return function(v[0]); }, where);
}

Tensor binary(std::string_view name, Kind kind, const Input& a, const Input& b,
              Expr (*function)(const Operand&, const Operand&), Location where) {
  return map(name, kind, {a, b}, [&](const Tuple& v) { return function(v[0], v[1]); }, where);
}

// The first element of an array of floats. An f16 that is not finite comes out as 65,536 or more.
double first_float(const Array& array) {
  if (array.dtype() == DType::f64) return array.values<double>()[0];
  if (array.dtype() == DType::f32) return array.values<float>()[0];
  const uint32_t bits = *static_cast<const uint16_t*>(array.data());
  if (array.dtype() == DType::bf16) return std::bit_cast<float>(bits << 16);
  return std::bit_cast<float>(((bits & 0x8000) << 16) | ((bits & 0x7fff) << 13)) * 0x1p112;
}

// The number in every element of a `full`, or in a constant of one float. Null for any other tensor.
Expr only_value(const Tensor& tensor) {
  using detail::Formula;
  if (const auto* known = tensor->formula.as<Formula::Constant>(); known && known->data.size() == 1) {
    if (!is_float(tensor.dtype())) return {};
    return detail::floating(first_float(known->data), tensor.dtype());
  }
  const auto* each = tensor->formula.as<Formula::Map>();
  return each && each->values.size() == 1 && each->values[0]->op == detail::Op::constant
             ? taut::cast(tensor.dtype(), each->values[0])
             : Expr();
}

// Whether rounding a / b toward zero differs from rounding it down: -7 / 2 is -3 the one way, and -4 the other.
Expr is_rounded_up(const Operand& a, const Operand& b) { return a % b != 0 && (a < 0) != (b < 0); }

Expr truncated_quotient(const Operand& a, const Operand& b) {
  const Expr quotient = a / b;
  if (is_float(quotient.dtype())) return select(quotient < 0, taut::ceil(quotient), taut::floor(quotient));
  return quotient + select(is_rounded_up(a, b), 1, 0);
}

// It has the sign of a, where `%` has that of b.
Expr truncated_remainder(const Operand& a, const Operand& b) {
  if (is_integer(a.expr.dtype())) return (a % b) - select(is_rounded_up(a, b), b, 0);
  const Expr magnitude = taut::abs(a) % taut::abs(b);
  return select(a < 0, -magnitude, magnitude);
}

// By squaring, with one step for each bit of the exponent. Those that a known exponent lacks fold away.
Expr power_of_integers(const Expr& base, const Expr& exponent) {
  const DType type = (base * exponent).dtype();
  Expr power = taut::cast(type, 1);
  Expr square = taut::cast(type, base);
  for (int bit = 0; bit < 8 * static_cast<int>(byte_size(exponent.dtype())); ++bit) {
    power = select(((exponent >> bit) & 1) == 0, power, power * square);
    square = square * square;
  }
  return select(exponent < 0 && taut::abs(base) != 1, 0, power);
}

Expr gaussian_error_unit(const Operand& x) {
  const Expr wide = widened(x.expr);
  return taut::cast(x.expr.dtype(), 0.5 * wide * (1 + taut::erf(wide * (std::numbers::sqrt2 / 2))));
}

// Compares an integer of any type with i64 bounds.
Expr lies_between(const Expr& value, const Expr& low, const Expr& high) {
  if (value.dtype() != DType::u64) return low <= value && value <= high;
  // No type holds both, so the bounds become u64, and negative ones are dealt with first.
  return high >= 0 && taut::cast(DType::u64, max(low, 0)) <= value && value <= taut::cast(DType::u64, high);
}

}  // namespace

Expr fits(const Expr& value, DType type) {
  if (type == DType::u64) return value >= 0;
  return lies_between(value, taut::cast(DType::i64, lowest(type)), taut::cast(DType::i64, highest(type)));
}

Tensor elementwise(std::string_view name, const std::vector<Input>& inputs, const Element& function, Location where) {
  Call call(name, {}, where);
  if (!function) call.refuse("the function is null", "give one that takes a const Tuple&");
  return map(call, add_inputs(call, inputs), function);
}

Tensor add(const Input& a, const Input& b, Location where) {
  return binary("add", Kind::numbers, a, b, operator+, where);
}
Tensor subtract(const Input& a, const Input& b, Location where) {
  return binary("subtract", Kind::numbers, a, b, operator-, where);
}
Tensor multiply(const Input& a, const Input& b, Location where) {
  return binary("multiply", Kind::numbers, a, b, operator*, where);
}
Tensor divide(const Input& a, const Input& b, Location where) {
  return binary("divide", Kind::numbers, a, b, operator/, where);
}
Tensor mod(const Input& a, const Input& b, Location where) {
  return binary("mod", Kind::numbers, a, b, operator%, where);
}
Tensor minimum(const Input& a, const Input& b, Location where) {
  return binary("minimum", Kind::numbers, a, b, min, where);
}
Tensor maximum(const Input& a, const Input& b, Location where) {
  return binary("maximum", Kind::numbers, a, b, max, where);
}
Tensor truncated_divide(const Input& a, const Input& b, Location where) {
  return binary("truncated_divide", Kind::numbers, a, b, truncated_quotient, where);
}
Tensor truncated_mod(const Input& a, const Input& b, Location where) {
  return binary("truncated_mod", Kind::numbers, a, b, truncated_remainder, where);
}
Tensor negative(const Tensor& x, Location where) { return unary("negative", Kind::numbers, x, operator-, where); }
Tensor abs(const Tensor& x, Location where) { return unary("abs", Kind::numbers, x, taut::abs, where); }

Tensor equal(const Input& a, const Input& b, Location where) {
  return binary("equal", Kind::any, a, b, operator==, where);
}
Tensor not_equal(const Input& a, const Input& b, Location where) {
  return binary("not_equal", Kind::any, a, b, operator!=, where);
}
Tensor less(const Input& a, const Input& b, Location where) {
  return binary("less", Kind::any, a, b, operator<, where);
}
Tensor less_equal(const Input& a, const Input& b, Location where) {
  return binary("less_equal", Kind::any, a, b, operator<=, where);
}
Tensor greater(const Input& a, const Input& b, Location where) {
  return binary("greater", Kind::any, a, b, operator>, where);
}
Tensor greater_equal(const Input& a, const Input& b, Location where) {
  return binary("greater_equal", Kind::any, a, b, operator>=, where);
}
Tensor logical_and(const Input& a, const Input& b, Location where) {
  return binary("logical_and", Kind::booleans, a, b, operator&&, where);
}
Tensor logical_or(const Input& a, const Input& b, Location where) {
  return binary("logical_or", Kind::booleans, a, b, operator||, where);
}
Tensor logical_not(const Tensor& x, Location where) {
  return unary("logical_not", Kind::booleans, x, operator!, where);
}

Tensor bitwise_and(const Input& a, const Input& b, Location where) {
  return binary("bitwise_and", Kind::bits, a, b, operator&, where);
}
Tensor bitwise_or(const Input& a, const Input& b, Location where) {
  return binary("bitwise_or", Kind::bits, a, b, operator|, where);
}
Tensor bitwise_xor(const Input& a, const Input& b, Location where) {
  return binary("bitwise_xor", Kind::bits, a, b, operator^, where);
}
Tensor bitwise_not(const Tensor& x, Location where) { return unary("bitwise_not", Kind::bits, x, operator~, where); }
Tensor shift_left(const Input& a, const Input& b, Location where) {
  return binary("shift_left", Kind::integers, a, b, operator<<, where);
}
Tensor shift_right(const Input& a, const Input& b, Location where) {
  return binary("shift_right", Kind::integers, a, b, operator>>, where);
}

Tensor pow(const Input& base, const Input& exponent, Location where) {
  Call call("pow", {}, where);
  const std::vector<Tensor> tensors = add_inputs(call, {base, exponent});
  expect_alike(call, Kind::numbers, tensors);
  const Expr known = only_value(tensors[1]);
  return map(call, tensors, [&](const Tuple& v) {
    if (is_integer(v[0].dtype())) return power_of_integers(v[0], known.defined() ? known : v[1]);
    const Expr by_number = known.defined() ? taut::pow(v[0], known) : Expr();
    return by_number.defined() && by_number->op != detail::Op::pow ? by_number : taut::pow(v[0], v[1]);
  });
}
Tensor exp(const Tensor& x, Location where) { return unary("exp", Kind::floats, x, taut::exp, where); }
Tensor log(const Tensor& x, Location where) { return unary("log", Kind::floats, x, taut::log, where); }
Tensor sqrt(const Tensor& x, Location where) { return unary("sqrt", Kind::floats, x, taut::sqrt, where); }
Tensor sin(const Tensor& x, Location where) { return unary("sin", Kind::floats, x, taut::sin, where); }
Tensor cos(const Tensor& x, Location where) { return unary("cos", Kind::floats, x, taut::cos, where); }
Tensor tanh(const Tensor& x, Location where) { return unary("tanh", Kind::floats, x, taut::tanh, where); }
Tensor erf(const Tensor& x, Location where) { return unary("erf", Kind::floats, x, taut::erf, where); }
Tensor sigmoid(const Tensor& x, Location where) { return unary("sigmoid", Kind::floats, x, taut::sigmoid, where); }
Tensor floor(const Tensor& x, Location where) { return unary("floor", Kind::floats, x, taut::floor, where); }
Tensor ceil(const Tensor& x, Location where) { return unary("ceil", Kind::floats, x, taut::ceil, where); }
Tensor round(const Tensor& x, Location where) { return unary("round", Kind::floats, x, taut::round, where); }
Tensor gelu(const Tensor& x, Location where) { return unary("gelu", Kind::floats, x, gaussian_error_unit, where); }

Tensor relu(const Tensor& x, Location where) {
  return map("relu", Kind::numbers, {x}, [](const Tuple& v) { return max(v[0], 0); }, where);
}

Tensor leaky_relu(const Tensor& x, const Input& slope, Location where) {
  const auto leak = [](const Tuple& v) { return select(v[0] < 0, v[0] * v[1], v[0]); };
  return map("leaky_relu", Kind::numbers, {x, slope}, leak, where);
}

Tensor clip(const Tensor& x, const Input& low, const Input& high, Location where) {
  return map("clip", Kind::numbers, {x, low, high}, [](const Tuple& v) { return clamp(v[0], v[1], v[2]); }, where);
}

Tensor where(const Tensor& condition, const Input& if_true, const Input& if_false, Location where) {
  Call call("where", {condition}, where);
  const std::vector<Tensor> sides = add_inputs(call, {if_true, if_false});
  call.expect(Kind::booleans, condition);
  expect_alike(call, Kind::any, sides);
  return map(call, {condition, sides[0], sides[1]}, [](const Tuple& v) { return select(v[0], v[1], v[2]); });
}

Tensor identity(const Tensor& x, const Name& name, Location where) {
  return Call("identity", {x}, where).define({}, [&] {
    return compute(x.shape(), [&](const Tuple& i) { return x(i); }, name, where);
  });
}

Tensor cast(const Tensor& x, DType type, Location where) {
  const Call call("cast", {x}, where);
  return call.define({{"dtype", type}}, x.shape(), [&](const Tuple& i) { return taut::cast(type, x(i)); });
}

Tensor checked_cast(const Tensor& x, DType type, Location where) {
  const Call call("checked_cast", {x}, where);
  call.expect(Kind::integers, x);
  if (!is_integer(type)) call.refuse(fmt::format("{} is no integer type", type), "use op::cast");
  const std::string message = fmt::format("{} is {{}}, which does not fit in {}", element_message(x), type);
  return call.define({{"dtype", type}}, x.shape(), [&](const Tuple& i) {
    return call.require(fits(x(i), type), taut::cast(type, x(i)), message, joined({i, {x(i)}}));
  });
}

Tensor declare_range(const Tensor& x, const Expr& low, const Expr& high, Location where) {
  Call call("declare_range", {x}, where);
  call.expect(Kind::integers, x);
  const Tuple range = call.integers({low, high});
  call.expect(range[0] <= range[1], "the range from {} to {} is empty", range, "give the lower bound first");
  const std::string message = element_message(x) + " is {}, outside its declared range from {} to {}";
  return call.define({{"low", low}, {"high", high}}, x.shape(), [&](const Tuple& i) {
    return call.require(lies_between(x(i), range[0], range[1]), x(i), message, joined({i, {x(i)}, range}));
  });
}

}  // namespace taut::op
