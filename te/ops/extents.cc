#include "te/ops/extents.h"

#include "runtime/limits.h"
#include "te/arith/constant_interval.h"
#include "te/arith/sum.h"

namespace taut::op {
namespace {

using detail::max_tensor_elements;
using detail::Sum;
using detail::Wide;

Wide magnitude(Wide value) { return value < 0 ? -value : value; }

// Of 3 * n - 5, that is -5.
Wide constant_part(const Expr& e) { return e.as_int() ? *e.as_int() : Sum::of(e).constant; }

// Of 3 * n - 5, that is 5; and of 7 * n - 5, it is 7.
Wide largest_number(const Expr& e) {
  Wide largest = magnitude(constant_part(e));
  for (const detail::Term& term : Sum::of(e).terms) largest = std::max(largest, magnitude(term.coefficient));
  return largest;
}

[[noreturn]] void refuse_above_limit(const Call& call, const std::string& what) {
  call.refuse(fmt::format("{} is beyond the limit of {} elements", what, max_tensor_elements), "check its numbers");
}

}  // namespace

Expr sum_of_extents(const Call& call, const Tuple& terms) {
  Expr total = detail::integer(0);
  Wide constant = 0;
  for (const Expr& term : terms) {
    if (largest_number(term) > max_tensor_elements) refuse_above_limit(call, fmt::to_string(term));
    constant += constant_part(term);
    total = total + term;
  }
  if (magnitude(constant) > max_tensor_elements) refuse_above_limit(call, fmt::format("the sum {}", constant));
  return total;
}

Expr product_of_extents(const Call& call, const Expr& a, const Expr& b) {
  if (largest_number(a) * largest_number(b) > max_tensor_elements) {
    refuse_above_limit(call, fmt::format("{} times {}", a, b));
  }
  return a * b;
}

// Division rounds down, so -((begin - end) / step) is (end - begin) / step rounded up.
Expr length_of_range(const Call& call, const Expr& begin, const Expr& end, const Expr& step) {
  const Wide back = constant_part(begin) - constant_part(end);
  const auto range = [&] { return fmt::format("the range from {} to {} by {}", begin, end, step); };
  if (begin.as_int() && end.as_int() && step.as_int()) {
    const Wide length = std::max<Wide>(-detail::floor_div<Wide>(back, *step.as_int()), 0);
    if (length > max_tensor_elements) refuse_above_limit(call, range());
    return detail::integer(static_cast<int64_t>(length));
  }
  if (magnitude(back) > INT64_MAX) {
    call.refuse(range() + " spans more than i64 holds", "give constants for all three, or shorten it");
  }
  return max(-((begin - end) / step), 0);
}

}  // namespace taut::op
