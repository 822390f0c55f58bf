// Arithmetic on constant bounds.
#pragma once

#include <initializer_list>

#include "te/expr/node.h"

namespace taut::detail {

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

// These treat an unbounded value as an infinity.
Wide saturated(Wide value);
Wide times(Wide a, Wide b);
Wide quotient(Wide a, Wide positive);

ConstantInterval hull(std::initializer_list<Wide> values);
ConstantInterval intersection(const ConstantInterval& a, const ConstantInterval& b);
// Of a / b and of a % b.
ConstantInterval quotient_limits(const ConstantInterval& a, const ConstantInterval& b);
ConstantInterval remainder_limits(const ConstantInterval& a, const ConstantInterval& b);

}  // namespace taut::detail
