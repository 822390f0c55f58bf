#include "runtime/scalars.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "runtime/exhaustive.h"
#include "runtime/refuse.h"

namespace taut::detail {
namespace {

// The nearest number of a 16-bit format, rounded once.
uint64_t half_bits(double value, int fraction_bits) {
  const int bias = (1 << (14 - fraction_bits)) - 1;
  const uint64_t sign = std::signbit(value) ? 0x8000 : 0;
  const uint64_t infinity = static_cast<uint64_t>((2 * bias) + 1) << fraction_bits;
  if (std::isnan(value)) return infinity | (uint64_t{1} << (fraction_bits - 1));
  const int exponent = std::max(std::ilogb(value), 1 - bias);  // Subnormal numbers share the lowest.
  if (exponent > bias) return sign | infinity;
  // Its leading 1 adds to the exponent's field, and so does the carry of rounding up.
  const auto significand = static_cast<uint64_t>(std::nearbyint(std::ldexp(std::abs(value), fraction_bits - exponent)));
  return sign | ((static_cast<uint64_t>(exponent + bias - 1) << fraction_bits) + significand);
}

template <class T>
T number_as(PlainNumber number) {
  return std::visit([](auto value) { return static_cast<T>(value); }, number);
}

bool holds_integer(DType type, PlainNumber number) {
  const bool is_signed = is_integer(type) && !is_unsigned(type);
  const int unused_bits = type == DType::boolean ? 63 : 64 - (8 * byte_size(type)) + (is_signed ? 1 : 0);
  const uint64_t highest = UINT64_MAX >> unused_bits;
  const auto bits = number_as<uint64_t>(number);
  const bool is_negative = number_as<double>(number) < 0;
  return is_negative ? is_signed && ~bits <= highest : bits <= highest;
}

uint64_t bits_of_number(DType type, PlainNumber number) {
  switch (type) {
    case DType::f16: return half_bits(number_as<double>(number), 10);
    case DType::bf16: return half_bits(number_as<double>(number), 7);
    case DType::f32: return std::bit_cast<uint32_t>(number_as<float>(number));
    case DType::f64: return std::bit_cast<uint64_t>(number_as<double>(number));
    case DType::boolean:
    case DType::i8:
    case DType::i16:
    case DType::i32:
    case DType::i64:
    case DType::u8:
    case DType::u16:
    case DType::u32:
    case DType::u64: return number_as<uint64_t>(number);
  }
  unreachable();
}

}  // namespace

View view_of_number(const Signature& signature, size_t index, PlainNumber number, uint64_t& element, Location where) {
  const ArgumentRule& rule = signature[index];
  const auto refuse_number = [&](const char* hint) {
    const std::string text = std::visit([](auto value) { return std::to_string(value); }, number);
    refuse(where, {.cause = argument_name(signature, index) + " must be " + name_of(rule.type) + " " + rule.shape_text +
                            ", but is the number " + text,
                   .hint = hint});
  };
  if (rule.is_output || !rule.shape.empty()) refuse_number("pass an array; a number serves only an input of shape ()");
  if (!is_float(rule.type) && (std::holds_alternative<double>(number) || !holds_integer(rule.type, number))) {
    refuse_number("pass an integer that its type holds");
  }
  static_assert(std::endian::native == std::endian::little, "a narrow element lies at the start of the word");
  element = bits_of_number(rule.type, number);
  return {.data = &element, .type = rule.type, .bytes = byte_size(rule.type), .is_read_only = true};
}

}  // namespace taut::detail
