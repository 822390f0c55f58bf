#include "te/arith/constant_interval.h"

namespace taut::detail {

ConstantInterval bounds_of_type(DType type) {
  if (is_float(type)) return {};
  if (type == DType::boolean) return {0, 1};
  const Wide count = Wide{1} << (8 * byte_size(type));
  return is_unsigned(type) ? ConstantInterval{0, count - 1} : ConstantInterval{-count / 2, (count / 2) - 1};
}

Wide saturated(Wide value) { return std::clamp(value, -unbounded, unbounded); }

Wide times(Wide a, Wide b) {
  if (a == 0 || b == 0) return 0;
  Wide result = 0;
  const bool is_infinite = __builtin_mul_overflow(a, b, &result) || std::max({a, -a, b, -b}) >= unbounded;
  if (is_infinite) return (a < 0) == (b < 0) ? unbounded : -unbounded;
  return saturated(result);
}

Wide quotient(Wide a, Wide positive) { return std::max(a, -a) >= unbounded ? a : floor_div(a, positive); }

ConstantInterval hull(std::initializer_list<Wide> values) { return {std::min(values), std::max(values)}; }
ConstantInterval intersection(const ConstantInterval& a, const ConstantInterval& b) {
  return {std::max(a.min, b.min), std::min(a.max, b.max)};
}

ConstantInterval negation_bounds(const ConstantInterval& a) { return {-a.max, -a.min}; }

ConstantInterval magnitude_bounds(const ConstantInterval& a) {
  return {std::max({a.min, -a.max, Wide{0}}), std::max(-a.min, a.max)};
}

ConstantInterval sum_bounds(const ConstantInterval& a, const ConstantInterval& b) {
  return {a.min + b.min, a.max + b.max};
}

ConstantInterval difference_bounds(const ConstantInterval& a, const ConstantInterval& b) {
  return {a.min - b.max, a.max - b.min};
}

ConstantInterval product_bounds(const ConstantInterval& a, const ConstantInterval& b) {
  return hull({times(a.min, b.min), times(a.min, b.max), times(a.max, b.min), times(a.max, b.max)});
}

ConstantInterval quotient_bounds(const ConstantInterval& a, const ConstantInterval& b) {
  if (b.min > 0) {
    const Wide most = std::max(b.max, b.min);  // Where the facts contradict one another, a range is backwards.
    return hull({quotient(a.min, b.min), quotient(a.min, most), quotient(a.max, b.min), quotient(a.max, most)});
  }
  // Dividing by 0 gives 0, and by anything else makes nothing larger.
  return b.min == 0 ? hull({a.min, a.max, 0}) : hull({a.min, a.max, -a.min, -a.max});
}

ConstantInterval remainder_bounds(const ConstantInterval& a, const ConstantInterval& b) {
  // Within one block a remainder does not wrap: 13 to 15, modulo 10, is 3 to 5.
  if (b.min > 0 && b.min == b.max && quotient(a.min, b.min) == quotient(a.max, b.min)) {
    const Wide block = quotient(a.min, b.min) * b.min;
    return {a.min - block, a.max - block};
  }
  // It has the sign of the divisor, and is smaller.
  const ConstantInterval any = hull({std::min<Wide>(b.min + 1, 0), std::max<Wide>(b.max - 1, 0)});
  return a.min >= 0 ? intersection(any, {-unbounded, a.max}) : any;
}

// No bit can be set above the highest that either has, the sign aside.
ConstantInterval or_bounds(const ConstantInterval& a, const ConstantInterval& b) {
  Wide power = 1;
  while (power < unbounded && (power <= std::max(a.max, b.max) || -power > std::min(a.min, b.min))) power *= 2;
  return {a.min >= 0 && b.min >= 0 ? 0 : -power, power - 1};
}

// Clearing bits makes a number that is not negative no larger.
ConstantInterval and_bounds(const ConstantInterval& a, const ConstantInterval& b) {
  ConstantInterval result = or_bounds(a, b);
  if (a.min >= 0) result = intersection(result, {0, a.max});
  if (b.min >= 0) result = intersection(result, {0, b.max});
  return result;
}

// Whatever the count, the result may be taken for 0. One beyond the type's width is then in these bounds too.
ConstantInterval left_shift_bounds(const ConstantInterval& a, const ConstantInterval& count) {
  const Wide factor = Wide{1} << std::clamp<Wide>(count.max, 0, 64);
  return hull({0, times(a.min, factor), times(a.max, factor)});
}

// It moves toward 0, or toward -1 if it is negative, and at least by the least count.
ConstantInterval right_shift_bounds(const ConstantInterval& a, const ConstantInterval& count) {
  const Wide divisor = Wide{1} << std::clamp<Wide>(count.min, 0, 64);
  return hull({0, quotient(a.min, divisor), quotient(a.max, divisor)});
}

ConstantInterval minimum_bounds(const ConstantInterval& a, const ConstantInterval& b) {
  return {std::min(a.min, b.min), std::min(a.max, b.max)};
}

ConstantInterval maximum_bounds(const ConstantInterval& a, const ConstantInterval& b) {
  return {std::max(a.min, b.min), std::max(a.max, b.max)};
}

}  // namespace taut::detail
