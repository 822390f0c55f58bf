// The magnitude of a narrow float is laid out as that of a wide one, so a normal number converts by a shift, and an
// addition that changes the exponent's bias:
//
//   float8e4m3fn  0 1000 101  is  f32  0 10000000 10100000000000000000000  is  3.25
//
// A subnormal number's code counts steps of one size, and converts by a multiplication.
#include "onnx/narrow_types.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace taut::detail {
namespace {

constexpr auto narrow_types = std::to_array<NarrowType>({
    {17, "float8e4m3fn", 8, NarrowKind::nan_last, 3, 7},
    {18, "float8e4m3fnuz", 8, NarrowKind::unsigned_zero, 3, 8},
    {19, "float8e5m2", 8, NarrowKind::ieee, 2, 15},
    {20, "float8e5m2fnuz", 8, NarrowKind::unsigned_zero, 2, 16},
    {21, "uint4", 4, NarrowKind::unsigned_integer},
    {22, "int4", 4, NarrowKind::signed_integer},
    {23, "float4e2m1", 4, NarrowKind::finite, 1, 1},
    {24, "float8e8m0", 8, NarrowKind::power_of_two, 0, 127},
    {25, "uint2", 2, NarrowKind::unsigned_integer},
    {26, "int2", 2, NarrowKind::signed_integer},
    {27, "float6e2m3", 6, NarrowKind::finite, 3, 1},
    {28, "float6e3m2", 6, NarrowKind::finite, 2, 3},
});

// A float that Taut computes in, and the integer that holds its bits.
struct WideFloat {
  DType real, integer;
  int fraction_bits;
  int64_t exponent_bias;
};
constexpr WideFloat single_precision{DType::f32, DType::i32, 23, 127};
constexpr WideFloat double_precision{DType::f64, DType::i64, 52, 1023};
constexpr int infinity_bits = 0x7f80'0000, nan_bits = 0x7fc0'0000;  // Of an f32.

// The codes of a signed float that have a part to play.
struct SpecialCodes {
  int sign;
  int greatest;  // The greatest number.
  int overflow;  // What stands for anything greater.
  int nan;       // Where there is no NaN, -0 stands in.
};

SpecialCodes special_codes(const NarrowType& type) {
  const int sign = 1 << (type.bits - 1);
  const int infinity = sign - (1 << type.fraction_bits);
  if (type.kind == NarrowKind::ieee) return {sign, infinity - 1, infinity, infinity | (1 << (type.fraction_bits - 1))};
  if (type.kind == NarrowKind::nan_last) return {sign, sign - 2, sign - 1, sign - 1};
  return {sign, sign - 1, type.kind == NarrowKind::finite ? sign - 1 : sign, sign};
}

double least_normal(const NarrowType& type) { return std::ldexp(1, 1 - type.exponent_bias); }
double subnormal_step(const NarrowType& type) { return std::ldexp(least_normal(type), -type.fraction_bits); }

// What a change of bias adds to a code.
int64_t bias_between(const NarrowType& type, const WideFloat& wide) {
  return (wide.exponent_bias - type.exponent_bias) << type.fraction_bits;
}

Expr decoded_float(const NarrowType& type, const Expr& code) {
  const SpecialCodes special = special_codes(type);
  const Expr magnitude = code & (special.sign - 1);
  const int shift = single_precision.fraction_bits - type.fraction_bits;
  const Expr normal = (magnitude + bias_between(type, single_precision)) << shift;
  const Expr subnormal = bitcast(DType::i32, cast(DType::f32, magnitude) * subnormal_step(type));
  Expr bits = select(magnitude < (1 << type.fraction_bits), subnormal, normal);
  if (type.kind == NarrowKind::ieee || type.kind == NarrowKind::nan_last) {
    bits = select(magnitude > special.greatest, nan_bits, bits);
  }
  if (type.kind == NarrowKind::ieee) bits = select(magnitude == special.overflow, infinity_bits, bits);
  if (type.kind == NarrowKind::unsigned_zero) bits = select(code == special.nan, nan_bits, bits);
  return bitcast(DType::f32, bits | ((code & special.sign) << (32 - type.bits)));
}

Expr encoded_float(const NarrowType& type, const Expr& value, bool saturates) {
  // Only a float that holds the value exactly rounds it once.
  const bool fits_single = byte_size(value.dtype()) <= 2 || value.dtype() == DType::f32;
  const WideFloat wide = fits_single ? single_precision : double_precision;
  const SpecialCodes special = special_codes(type);
  const Expr x = cast(wide.real, value);
  const Expr bits = bitcast(wide.integer, abs(x));

  // Adding just under a half rounds to nearest, and the last bit that is kept decides a tie.
  const int shift = wide.fraction_bits - type.fraction_bits;
  const Expr rounded = (bits + ((int64_t{1} << (shift - 1)) - 1) + ((bits >> shift) & 1)) >> shift;
  const Expr magnitude = select(abs(x) < least_normal(type), cast(wide.integer, round(abs(x) / subnormal_step(type))),
                                rounded - bias_between(type, wide));
  const Expr limited = select(magnitude > special.greatest, saturates ? special.greatest : special.overflow, magnitude);
  const Expr code = select(x != x, special.nan, limited);

  const Expr is_negative = bitcast(wide.integer, x) < 0;
  if (type.kind == NarrowKind::unsigned_zero) return select(is_negative && code != 0, code | special.sign, code);
  return select(is_negative, code ^ special.sign, code);
}

// The code is an f32's exponent, but for the least, which is subnormal there.
Expr decoded_power(const Expr& code) {
  const int shift = single_precision.fraction_bits;
  return bitcast(DType::f32, select(code == 255, nan_bits, max(code << shift, 1 << (shift - 1))));
}

Expr encoded_power(const NarrowType& type, const Expr& value, const NarrowRounding& rounding) {
  using enum NarrowRounding::Direction;
  constexpr int64_t one = int64_t{1} << double_precision.fraction_bits;
  const int64_t nudge = rounding.direction == up ? one - 1 : (rounding.direction == nearest ? one / 2 : 0);
  const Expr x = abs(cast(DType::f64, value));
  const Expr exponent = (bitcast(DType::i64, x) + nudge) >> double_precision.fraction_bits;
  const Expr code = exponent - bias_between(type, double_precision);
  const Expr is_number = rounding.saturates ? x == x : code >= 0 && code <= 254;
  return select(is_number, clamp(code, 0, 254), 255);
}

Expr encoded_integer(const NarrowType& type, const Expr& value) {
  const Expr whole = cast(DType::i32, value);
  const Expr code = cast(DType::u8, whole) & ((1 << type.bits) - 1);
  return is_float(value.dtype()) ? select(cast(DType::i32, decoded(type, code)) == whole, code, 0) : code;
}

}  // namespace

const NarrowType* narrow_type(int64_t onnx_type) {
  const auto* const found = std::ranges::find(narrow_types, onnx_type, &NarrowType::onnx_type);
  return found == narrow_types.end() ? nullptr : found;
}

Expr decoded(const NarrowType& type, const Expr& code) {
  const int spare = 8 - type.bits;
  if (type.kind == NarrowKind::unsigned_integer) return code & (255 >> spare);
  if (type.kind == NarrowKind::signed_integer) return cast(DType::i8, code << spare) >> spare;
  if (type.kind == NarrowKind::power_of_two) return decoded_power(cast(DType::i32, code));
  return decoded_float(type, cast(DType::i32, code));
}

Expr encoded(const NarrowType& type, const Expr& value, const NarrowRounding& rounding) {
  if (type.is_integer()) return encoded_integer(type, value);
  if (type.kind == NarrowKind::power_of_two) return cast(DType::u8, encoded_power(type, value, rounding));
  return cast(DType::u8, encoded_float(type, value, rounding.saturates));
}

}  // namespace taut::detail
