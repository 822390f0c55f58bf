#include "tests/support/scalar.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <sstream>
#include <stdexcept>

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
    default: return {.integer = static_cast<int64_t>(value)};
  }
}

// Rounds to nearest even, in a format whose normal numbers have exponents from 1 - `bias` to `bias`.
double round_to_format(long double value, int fraction_bits, int bias) {
  if (value == 0 || !std::isfinite(value)) return static_cast<double>(value);
  const int last_place = std::max(std::ilogb(value), 1 - bias) - fraction_bits;
  const auto result = static_cast<double>(std::ldexp(std::rint(std::ldexp(value, -last_place)), last_place));
  return std::abs(result) >= std::ldexp(1.0, bias + 1) ? std::copysign(infinity, result) : result;
}

Scalar rounded(long double value, DType type) {
  if (type == DType::f16) return {.real = round_to_format(value, 10, 15)};
  if (type == DType::bf16) return {.real = round_to_format(value, 7, 127)};
  return {.real = type == DType::f32 ? static_cast<float>(value) : static_cast<double>(value)};
}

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

Exact integer_result(Op op, Exact a, Exact b) {
  switch (op) {
    case Op::add: return a + b;
    case Op::sub: return a - b;
    case Op::mul: return static_cast<uint64_t>(a) * static_cast<uint64_t>(b);
    case Op::neg: return -a;
    case Op::div: return b == 0 ? 0 : floor_quotient(a, b);
    case Op::mod: return b == 0 ? 0 : a - floor_quotient(a, b) * b;
    case Op::min: return std::min(a, b);
    case Op::max: return std::max(a, b);
    case Op::abs: return a < 0 ? -a : a;
    default: throw std::logic_error("the reference has no such operation on integers");
  }
}

double floor_remainder(double a, double b) {
  const double remainder = std::fmod(a, b);
  return remainder != 0 && (remainder < 0) != (b < 0) ? remainder + b : remainder;
}

// A double has more than twice the digits of the narrower floats, so rounding its result again does no harm.
double real_result(Op op, double a, double b) {
  switch (op) {
    case Op::add: return a + b;
    case Op::sub: return a - b;
    case Op::mul: return a * b;
    case Op::neg: return -a;
    case Op::div: return a / b;
    case Op::mod: return floor_remainder(a, b);
    case Op::min: return std::isunordered(a, b) ? not_a_number : std::min(a, b);
    case Op::max: return std::isunordered(a, b) ? not_a_number : std::max(a, b);
    case Op::abs: return std::abs(a);
    case Op::exp: return std::exp(a);
    case Op::log: return std::log(a);
    case Op::tanh: return std::tanh(a);
    case Op::erf: return std::erf(a);
    case Op::sigmoid: return 1 / (1 + std::exp(-a));
    case Op::sqrt: return std::sqrt(a);
    case Op::sin: return std::sin(a);
    case Op::cos: return std::cos(a);
    case Op::pow: return std::pow(a, b);
    case Op::floor: return std::floor(a);
    case Op::ceil: return std::ceil(a);
    case Op::round: return std::rint(a);
    default: throw std::logic_error("the reference has no such operation on floats");
  }
}

Scalar arithmetic(Op op, DType type, const Scalar& a, const Scalar& b) {
  if (is_float(type)) return rounded(real_result(op, a.real, b.real), type);
  return wrapped(integer_result(op, exact(a, type), exact(b, type)), type);
}

template <class T>
Scalar compare(Op op, T a, T b) {
  if (op == Op::eq) return truth(a == b);
  if (op == Op::ne) return truth(a != b);
  return truth(op == Op::lt ? a < b : a <= b);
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

Scalar operate(const detail::Node& node, std::span<const Scalar* const> operands) {
  const Scalar& a = *operands.front();
  const Scalar& b = *operands.back();
  if (a.fault) return a;
  if (node.op == Op::select) return *operands[a.integer != 0 ? 1 : 2];
  if (node.op == Op::logical_and) return a.integer != 0 ? b : a;
  if (node.op == Op::logical_or) return a.integer != 0 ? a : b;
  for (const Scalar* operand : operands) {
    if (operand->fault) return *operand;
  }

  const DType type = node.operands.front()->type;
  if (node.op == Op::logical_not) return truth(a.integer == 0);
  if (node.op == Op::cast) return convert(a, type, node.type);
  if (node.op == Op::fma) return arithmetic(Op::add, type, arithmetic(Op::mul, type, a, *operands[1]), b);
  if (!detail::is_comparison(node.op)) return arithmetic(node.op, type, a, b);
  return is_float(type) ? compare(node.op, a.real, b.real) : compare(node.op, exact(a, type), exact(b, type));
}

Scalar element_of(const Array& array, int64_t position) {
  switch (const DType type = array.dtype()) {
    case DType::boolean:
    case DType::u8: return {.integer = raw<uint8_t>(array, position)};
    case DType::i8: return {.integer = raw<int8_t>(array, position)};
    case DType::i16:
    case DType::u16: return wrapped(raw<uint16_t>(array, position), type);
    case DType::i32:
    case DType::u32: return wrapped(raw<uint32_t>(array, position), type);
    case DType::f16: return {.real = f16_value(raw<uint16_t>(array, position))};
    case DType::bf16: return {.real = std::bit_cast<float>(uint32_t{raw<uint16_t>(array, position)} << 16)};
    case DType::f32: return {.real = raw<float>(array, position)};
    case DType::f64: return {.real = raw<double>(array, position)};
    default: return {.integer = raw<int64_t>(array, position)};
  }
}

void set_element(const Array& array, int64_t position, const Scalar& value) {
  const DType type = array.dtype();
  if (type == DType::f16) {
    raw<uint16_t>(array, position) = f16_bits(value.real);
  } else if (type == DType::bf16) {
    raw<uint16_t>(array, position) = std::bit_cast<uint32_t>(static_cast<float>(value.real)) >> 16;
  } else if (type == DType::f32) {
    raw<float>(array, position) = static_cast<float>(value.real);
  } else if (type == DType::f64) {
    raw<double>(array, position) = value.real;
  } else if (byte_size(type) == 1) {
    raw<uint8_t>(array, position) = value.integer;
  } else if (byte_size(type) == 2) {
    raw<uint16_t>(array, position) = value.integer;
  } else if (byte_size(type) == 4) {
    raw<uint32_t>(array, position) = value.integer;
  } else {
    raw<int64_t>(array, position) = value.integer;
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
