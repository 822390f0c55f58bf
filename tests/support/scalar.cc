#include "tests/support/scalar.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <sstream>
#include <stdexcept>

#include "runtime/exhaustive.h"

namespace taut::test {
namespace {

using detail::Op;
__extension__ using Exact = __int128;  // Holds every value of every integer type.

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

Exact exact(const Scalar& value, DType type) {
  return type == DType::u64 ? Exact{static_cast<uint64_t>(value.integer)} : Exact{value.integer};
}

Scalar truth(bool value) { return {.integer = value ? 1 : 0}; }

Scalar wrapped(Exact value, DType type) {
  switch (type) {
    case DType::boolean: return truth(value != 0);
    case DType::i8: return {.integer = static_cast<int8_t>(value)};
    case DType::i16: return {.integer = static_cast<int16_t>(value)};
    case DType::i32: return {.integer = static_cast<int32_t>(value)};
    case DType::u8: return {.integer = static_cast<uint8_t>(value)};
    case DType::u16: return {.integer = static_cast<uint16_t>(value)};
    case DType::u32: return {.integer = static_cast<uint32_t>(value)};
    case DType::i64:
    case DType::u64: return {.integer = static_cast<int64_t>(value)};
    case DType::f16:
    case DType::bf16:
    case DType::f32:
    case DType::f64: break;
  }
  throw std::logic_error("a float does not wrap");
}

// Rounds to nearest even, in a format whose normal numbers have exponents from 1 - `bias` to `bias`.
double round_to_format(long double value, int fraction_bits, int bias) {
  if (value == 0 || !std::isfinite(value)) return static_cast<double>(value);
  const int last_place = std::max(std::ilogb(value), 1 - bias) - fraction_bits;
  const auto result = static_cast<double>(std::ldexp(std::rint(std::ldexp(value, -last_place)), last_place));
  return std::abs(result) >= std::ldexp(1.0, bias + 1) ? std::copysign(infinity, result) : result;
}

Scalar rounded(long double value, DType type) {
  switch (type) {
    case DType::f16: return {.real = round_to_format(value, 10, 15)};
    case DType::bf16: return {.real = round_to_format(value, 7, 127)};
    case DType::f32: return {.real = static_cast<float>(value)};
    case DType::f64: return {.real = static_cast<double>(value)};
    case DType::boolean:
    case DType::i8:
    case DType::i16:
    case DType::i32:
    case DType::i64:
    case DType::u8:
    case DType::u16:
    case DType::u32:
    case DType::u64: break;
  }
  throw std::logic_error("only a float is rounded");
}

// Truncates, and takes the nearest value of the integer type. NaN gives 0.
Scalar saturated(double value, DType type) {
  if (std::isnan(value)) return {};
  const int magnitude_bits = 8 * byte_size(type) - (is_unsigned(type) ? 0 : 1);
  const Exact beyond = Exact{1} << magnitude_bits;
  const auto truncated = static_cast<Exact>(std::clamp(value, -0x1p100, 0x1p100));
  return wrapped(std::clamp(truncated, is_unsigned(type) ? 0 : -beyond, beyond - 1), type);
}

double f16_value(uint16_t bits) {
  const int exponent = (bits >> 10) & 31;
  const int fraction = bits & 1023;
  double magnitude = exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(1024 + fraction, exponent - 25);
  if (exponent == 31) magnitude = fraction == 0 ? infinity : not_a_number;
  return bits >> 15 != 0 ? -magnitude : magnitude;
}

uint16_t f16_bits(double value) {
  if (std::isnan(value)) return 0x7e00;
  const int sign = std::signbit(value) ? 0x8000 : 0;
  if (std::isinf(value)) return sign | 0x7c00;
  const int exponent = std::max(std::ilogb(value), -14);
  return sign | (((exponent + 14) << 10) + static_cast<int>(std::ldexp(std::abs(value), 10 - exponent)));
}

Exact floor_quotient(Exact a, Exact b) { return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0); }

double floor_remainder(double a, double b) {
  const double remainder = std::fmod(a, b);
  return remainder != 0 && (remainder < 0) != (b < 0) ? remainder + b : remainder;
}

// std::fma gives the error of a product exactly, unless that error is too small for a double.
bool is_exact_product(double a, double b, double product) {
  if (a == 0 || b == 0 || !std::isfinite(a) || !std::isfinite(b)) return true;
  return std::abs(product) > 0x1p-900 && std::fma(a, b, -product) == 0;
}

Scalar product_of(const Scalar& a, const Scalar& b, DType type, Inexactness& seen) {
  if (!is_float(type)) return wrapped(static_cast<uint64_t>(a.integer) * static_cast<uint64_t>(b.integer), type);
  const Scalar product = rounded(a.real * b.real, type);
  const bool may_fuse = type == DType::f32 || type == DType::f64;
  if (may_fuse && !is_exact_product(a.real, b.real, product.real)) seen.rounds_a_product = true;
  return product;
}

int set_bits(Exact value, DType type) {
  int count = 0;
  for (int place = 0; place < 8 * byte_size(type); ++place) count += static_cast<int>((value >> place) & 1);
  return count;
}

// One place at a time. Any count out of range moves every bit out.
Exact shifted(Exact value, Exact count, DType type, Exact (*by_one)(Exact)) {
  const int bits = 8 * byte_size(type);
  for (Exact left = count < 0 || count > bits ? bits : count; left > 0; --left) {
    value = exact(wrapped(by_one(value), type), type);
  }
  return value;
}

Scalar reinterpreted(const Scalar& value, DType from, DType to) {
  const Array memory({1}, from);
  set_element(memory, 0, value);
  return element_of(Array::wrap(memory.data(), {1}, to), 0);
}

// Of select, && and ||: the operand that becomes the result. A fault in another one does not count. Otherwise null.
const Scalar* chosen_operand(Op op, std::span<const Scalar* const> operands) {
  const bool holds = operands[0]->integer != 0;
  if (op == Op::select) return operands[holds ? 1 : 2];
  if (op == Op::logical_and) return operands[holds ? 1 : 0];
  if (op == Op::logical_or) return operands[holds ? 0 : 1];
  return nullptr;
}

// Floats are worked out as doubles, and then rounded to their type. A double has more than twice the digits of the
// narrower floats, so rounding twice does no harm. Integers are worked out exactly, and then wrapped.
Scalar eager_result(const detail::Node& node, std::span<const Scalar* const> operands, Inexactness& seen) {
  const DType type = node.operands.front()->type;
  const Scalar &first = *operands.front(), &last = *operands.back();
  const bool on_floats = is_float(type);
  const double x = first.real, y = last.real;
  const Exact i = exact(first, type), j = exact(last, type);
  const auto real = [&](double value) { return rounded(value, type); };
  const auto whole = [&](Exact value) { return wrapped(value, type); };
  const auto approximately = [&](double value) {
    seen.approximates = true;
    return real(value);
  };

  switch (node.op) {
    case Op::add: return on_floats ? real(x + y) : whole(i + j);
    case Op::sub: return on_floats ? real(x - y) : whole(i - j);
    case Op::mul: return product_of(first, last, type, seen);
    case Op::fma: return real(product_of(first, *operands[1], type, seen).real + y);
    case Op::neg: return on_floats ? real(-x) : whole(-i);
    case Op::div: return on_floats ? real(x / y) : whole(j == 0 ? 0 : floor_quotient(i, j));
    case Op::mod: return on_floats ? real(floor_remainder(x, y)) : whole(j == 0 ? 0 : i - floor_quotient(i, j) * j);
    case Op::min:
      return on_floats ? real(std::isunordered(x, y) ? not_a_number : std::min(x, y)) : whole(std::min(i, j));
    case Op::max:
      return on_floats ? real(std::isunordered(x, y) ? not_a_number : std::max(x, y)) : whole(std::max(i, j));
    case Op::abs: return on_floats ? real(std::abs(x)) : whole(i < 0 ? -i : i);
    case Op::cast: return convert(first, type, node.type);

    case Op::bit_and: return whole(i & j);
    case Op::bit_or: return whole(i | j);
    case Op::bit_xor: return whole(i ^ j);
    case Op::popcount: return whole(set_bits(i, type));
    case Op::shift_left: return whole(shifted(i, j, type, [](Exact value) { return value * 2; }));
    case Op::shift_right: return whole(shifted(i, j, type, [](Exact value) { return floor_quotient(value, 2); }));
    case Op::bitcast: return reinterpreted(first, type, node.type);

    case Op::eq: return truth(on_floats ? x == y : i == j);
    case Op::ne: return truth(on_floats ? x != y : i != j);
    case Op::lt: return truth(on_floats ? x < y : i < j);
    case Op::le: return truth(on_floats ? x <= y : i <= j);
    case Op::logical_not: return truth(i == 0);

    case Op::sqrt: return real(std::sqrt(x));
    case Op::floor: return real(std::floor(x));
    case Op::ceil: return real(std::ceil(x));
    case Op::round: return real(std::rint(x));
    case Op::exp: return approximately(std::exp(x));
    case Op::log: return approximately(std::log(x));
    case Op::tanh: return approximately(std::tanh(x));
    case Op::erf: return approximately(std::erf(x));
    case Op::sigmoid: return approximately(1 / (1 + std::exp(-x)));
    case Op::sin: return approximately(std::sin(x));
    case Op::cos: return approximately(std::cos(x));
    case Op::pow: return approximately(std::pow(x, y));

    // These are lazy, and chosen_operand has them.
    case Op::logical_and:
    case Op::logical_or:
    case Op::select:
    // These need an environment, which the Interpreter has.
    case Op::constant:
    case Op::variable:
    case Op::read:
    case Op::load:
    case Op::call:
    case Op::check:
    case Op::reduce: break;
  }
  throw std::logic_error(std::string(detail::op_name(node.op)) + " is no function of its operands' values");
}

template <class T>
T& raw(const Array& array, int64_t position) {
  return static_cast<T*>(array.data())[position];
}

}  // namespace

Scalar convert(const Scalar& value, DType from, DType to) {
  if (!is_float(from)) {
    return is_float(to) ? rounded(static_cast<long double>(exact(value, from)), to) : wrapped(exact(value, from), to);
  }
  if (to == DType::boolean) return truth(value.real != 0);
  return is_float(to) ? rounded(value.real, to) : saturated(value.real, to);
}

Scalar operate(const detail::Node& node, std::span<const Scalar* const> operands, Inexactness& seen) {
  if (operands[0]->fault) return *operands[0];
  if (const Scalar* chosen = chosen_operand(node.op, operands)) return *chosen;
  for (const Scalar* operand : operands) {
    if (operand->fault) return *operand;
  }
  return eager_result(node, operands, seen);
}

Scalar element_of(const Array& array, int64_t position) {
  switch (array.dtype()) {
    case DType::boolean:
    case DType::u8: return {.integer = raw<uint8_t>(array, position)};
    case DType::i8: return {.integer = raw<int8_t>(array, position)};
    case DType::u16: return {.integer = raw<uint16_t>(array, position)};
    case DType::i16: return {.integer = raw<int16_t>(array, position)};
    case DType::u32: return {.integer = raw<uint32_t>(array, position)};
    case DType::i32: return {.integer = raw<int32_t>(array, position)};
    case DType::u64:
    case DType::i64: return {.integer = raw<int64_t>(array, position)};
    case DType::f16: return {.real = f16_value(raw<uint16_t>(array, position))};
    case DType::bf16: return {.real = std::bit_cast<float>(uint32_t{raw<uint16_t>(array, position)} << 16)};
    case DType::f32: return {.real = raw<float>(array, position)};
    case DType::f64: return {.real = raw<double>(array, position)};
  }
  detail::unreachable();
}

void set_element(const Array& array, int64_t position, const Scalar& value) {
  const auto store = [&]<class T>(T element) { raw<T>(array, position) = element; };
  switch (array.dtype()) {
    case DType::boolean:
    case DType::i8:
    case DType::u8: return store(static_cast<uint8_t>(value.integer));
    case DType::i16:
    case DType::u16: return store(static_cast<uint16_t>(value.integer));
    case DType::i32:
    case DType::u32: return store(static_cast<uint32_t>(value.integer));
    case DType::i64:
    case DType::u64: return store(value.integer);
    case DType::f16: return store(f16_bits(value.real));
    case DType::bf16:
      return store(static_cast<uint16_t>(std::bit_cast<uint32_t>(static_cast<float>(value.real)) >> 16));
    case DType::f32: return store(static_cast<float>(value.real));
    case DType::f64: return store(value.real);
  }
}

std::string text_of(const Scalar& value, DType type) {
  if (type == DType::u64) return std::to_string(static_cast<uint64_t>(value.integer));
  if (!is_float(type)) return std::to_string(value.integer);
  std::ostringstream text;
  text.precision(type == DType::f64 ? 17 : 9);
  text << value.real;
  return text.str();
}

}  // namespace taut::test
