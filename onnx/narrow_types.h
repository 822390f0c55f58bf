// ONNX's floats of 8 bits or fewer, and its integers of fewer. They are storage only: an element is a u8 with the value
// in its low bits, as in the Python package ml_dtypes.
#pragma once

#include <taut/expr.h>

#include <cstdint>
#include <string_view>

namespace taut::detail {

// What the bits stand for. The floats differ in which codes are not numbers.
enum class NarrowKind : uint8_t {
  unsigned_integer,
  signed_integer,
  finite,         // None.
  ieee,           // Those with the greatest exponent: the infinities, and NaN.
  nan_last,       // The greatest magnitude, which is NaN.
  unsigned_zero,  // What would be -0, which is NaN.
  power_of_two,   // The last, which is NaN. There is no sign, fraction or zero.
};

struct NarrowType {
  int64_t onnx_type;
  std::string_view name;  // As in "tensor(float8e4m3fn)".
  int bits;
  NarrowKind kind;
  int fraction_bits = 0;
  int exponent_bias = 0;

  bool is_integer() const { return kind == NarrowKind::unsigned_integer || kind == NarrowKind::signed_integer; }
};

// Null for any other type.
const NarrowType* narrow_type(int64_t onnx_type);

// The number that a code stands for: a u8, an i8 or an f32.
Expr decoded(const NarrowType& type, const Expr& code);

struct NarrowRounding {
  // What is too large for a float gives its greatest number, and not an infinity or NaN.
  bool saturates = true;
  // For powers of two alone, where a tie goes up. Other floats take the nearest, with ties to even.
  enum class Direction : uint8_t { up, down, nearest } direction = Direction::up;
};

// The code for a value of any type. An integer type keeps the low bits of an integer. A float that it cannot hold, for
// which ONNX defines nothing, gives 0 as in ml_dtypes.
Expr encoded(const NarrowType& type, const Expr& value, const NarrowRounding& rounding = {});

}  // namespace taut::detail
