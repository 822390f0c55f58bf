// Arithmetic on constant bounds.
#pragma once

#include <initializer_list>

#include "te/expr/node.h"

namespace taut::detail {

// Holds every value of every integer type, and sums of them.
__extension__ using Wide = __int128;
inline constexpr Wide unbounded = Wide{1} << 100;

// Constant bounds, both inclusive. -unbounded and unbounded stand for none.
struct ConstantInterval {
  Wide min = -unbounded, max = unbounded;

  bool within(const ConstantInterval& other) const { return min >= other.min && max <= other.max; }
};
ConstantInterval bounds_of_type(DType type);

inline Wide integer_value(const Expr& constant) {
  return constant->type == DType::u64 ? Wide{static_cast<uint64_t>(constant->payload)} : Wide{constant->payload};
}

// Rounds toward minus infinity, as Op::div does.
template <class Int>
Int floor_div(Int a, Int b) {
  const Int quotient = a / b;
  return quotient - static_cast<Int>(a % b != 0 && (a < 0) != (b < 0));
}

// These treat an unbounded value as an infinity.
Wide saturated(Wide value);
Wide times(Wide a, Wide b);
Wide quotient(Wide a, Wide positive);

ConstantInterval hull(std::initializer_list<Wide> values);
ConstantInterval intersection(const ConstantInterval& a, const ConstantInterval& b);

// Interval arithmetic: the bounds of a result, from those of the operands.
ConstantInterval negation_bounds(const ConstantInterval& a);
ConstantInterval magnitude_bounds(const ConstantInterval& a);
ConstantInterval sum_bounds(const ConstantInterval& a, const ConstantInterval& b);
ConstantInterval difference_bounds(const ConstantInterval& a, const ConstantInterval& b);
ConstantInterval product_bounds(const ConstantInterval& a, const ConstantInterval& b);
ConstantInterval quotient_bounds(const ConstantInterval& a, const ConstantInterval& b);
ConstantInterval remainder_bounds(const ConstantInterval& a, const ConstantInterval& b);
ConstantInterval and_bounds(const ConstantInterval& a, const ConstantInterval& b);
ConstantInterval or_bounds(const ConstantInterval& a, const ConstantInterval& b);  // And those of xor.
ConstantInterval left_shift_bounds(const ConstantInterval& a, const ConstantInterval& count);
ConstantInterval right_shift_bounds(const ConstantInterval& a, const ConstantInterval& count);
ConstantInterval minimum_bounds(const ConstantInterval& a, const ConstantInterval& b);
ConstantInterval maximum_bounds(const ConstantInterval& a, const ConstantInterval& b);

}  // namespace taut::detail
