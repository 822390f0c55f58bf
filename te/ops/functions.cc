// Functions of floats that are no primitives of an Expr. Each is a formula of those that are, so it vectorizes and
// fuses as they do. The textbook's formula often cancels or overflows, and is then used only where it does not:
//
//   expm1(x) = exp(x) - 1    is 0 for x = 1e-10, so near 0 it is 2 t / (1 - t), where t = tanh(x / 2)
#include "te/ops/functions.h"

#include <numbers>

#include "te/ops/call.h"

namespace taut::op {
namespace {

using std::numbers::ln2;
using std::numbers::pi;

// Above this, x * x + 1 is x * x even in f64. Below it, x * x does not overflow even in f32.
constexpr double dwarfs_one = 0x1p28;

// Unlike x < 0, it tells -0 from 0.
Expr has_sign_bit(const Expr& x) { return bitcast(x.dtype() == DType::f64 ? DType::i64 : DType::i32, x) < 0; }

Expr with_sign_of(const Expr& x, const Expr& magnitude) { return select(has_sign_bit(x), -magnitude, magnitude); }

Expr exp_minus_one(const Expr& x) {
  const Expr t = taut::tanh(0.5 * x);
  return select(taut::abs(x) < 1, 2 * t / (1 - t), taut::exp(x) - 1);
}

Expr tangent(const Expr& x) { return taut::sin(x) / taut::cos(x); }

// exp(|x|) / 2, which is finite a little further than exp(|x|) is.
Expr half_of_exp(const Expr& x) {
  const Expr root = taut::exp(0.5 * taut::abs(x));
  return 0.5 * root * root;
}

Expr hyperbolic_cosine(const Expr& x) { return half_of_exp(x) + (0.25 / half_of_exp(x)); }

Expr hyperbolic_sine(const Expr& x) {
  const Expr t = taut::tanh(0.5 * x);
  return select(taut::abs(x) < 1, 2 * t / (1 - (t * t)), with_sign_of(x, half_of_exp(x) - (0.25 / half_of_exp(x))));
}

// For a tangent from 0 to 1. Halving the angle brings it below 0.42, where Taylor's series gains 2.5 bits a term.
Expr angle_of_tangent(const Expr& tangent) {
  const Expr twice = tangent / (0.5 + (0.5 * taut::sqrt(1 + (tangent * tangent))));
  const Expr square = 0.25 * twice * twice;
  Expr series = taut::cast(tangent.dtype(), 0);
  for (int n = tangent.dtype() == DType::f64 ? 39 : 17; n > 0; n -= 2) series = (1.0 / n) - (square * series);
  return twice * series;
}

// It folds the point into the first octant, and unfolds the angle.
Expr angle_of_point(const Expr& y, const Expr& x) {
  const Expr near = min(taut::abs(x), taut::abs(y));
  const Expr far = max(taut::abs(x), taut::abs(y));
  // Neither 0 / 0 nor the quotient of two infinities is a number.
  const Expr in_octant = angle_of_tangent(select(far == 0, far, select(near == far, 1, near / far)));
  const Expr in_quadrant = select(taut::abs(y) > taut::abs(x), (pi / 2) - in_octant, in_octant);
  return with_sign_of(y, select(has_sign_bit(x), pi - in_quadrant, in_quadrant));
}

// The other side of a right triangle whose hypotenuse is 1.
Expr other_side(const Expr& x) { return taut::sqrt((1 - x) * (1 + x)); }

Expr arc_sine(const Expr& x) { return angle_of_point(x, other_side(x)); }
Expr arc_cosine(const Expr& x) { return angle_of_point(other_side(x), x); }
Expr arc_tangent(const Expr& x) { return angle_of_point(x, taut::cast(x.dtype(), 1)); }

Expr area_sine(const Expr& x) {
  const Expr a = taut::abs(x);
  const Expr moderate = log_of_one_plus(a + (a * a / (1 + taut::sqrt(1 + (a * a)))));
  return with_sign_of(x, select(a > dwarfs_one, taut::log(a) + ln2, moderate));
}

Expr area_cosine(const Expr& x) {
  const Expr moderate = log_of_one_plus((x - 1) + (taut::sqrt(x - 1) * taut::sqrt(x + 1)));
  return select(x > dwarfs_one, taut::log(x) + ln2, moderate);
}

Expr area_tangent(const Expr& x) {
  const Expr a = taut::abs(x);
  return with_sign_of(x, 0.5 * log_of_one_plus(2 * a / (1 - a)));
}

// f16 and bf16 work in f32, and round once.
Tensor function_of_floats(std::string_view name, const Tensor& x, Expr (*formula)(const Expr&), Location where) {
  const Call call(name, {x}, where);
  call.expect(Kind::floats, x);
  return call.define({}, x.shape(), [&](const Tuple& i) { return taut::cast(x.dtype(), formula(widened(x(i)))); });
}

}  // namespace

// The sum 1 + x is rounded. The quotient scales its logarithm by what the rounding changed.
Expr log_of_one_plus(const Expr& x) {
  const Expr sum = 1 + x;
  return select(sum == 1 || sum == highest(x.dtype()), x, taut::log(sum) * (x / (sum - 1)));
}

Tensor expm1(const Tensor& x, Location where) { return function_of_floats("expm1", x, exp_minus_one, where); }
Tensor log1p(const Tensor& x, Location where) { return function_of_floats("log1p", x, log_of_one_plus, where); }
Tensor tan(const Tensor& x, Location where) { return function_of_floats("tan", x, tangent, where); }
Tensor sinh(const Tensor& x, Location where) { return function_of_floats("sinh", x, hyperbolic_sine, where); }
Tensor cosh(const Tensor& x, Location where) { return function_of_floats("cosh", x, hyperbolic_cosine, where); }
Tensor asin(const Tensor& x, Location where) { return function_of_floats("asin", x, arc_sine, where); }
Tensor acos(const Tensor& x, Location where) { return function_of_floats("acos", x, arc_cosine, where); }
Tensor atan(const Tensor& x, Location where) { return function_of_floats("atan", x, arc_tangent, where); }
Tensor asinh(const Tensor& x, Location where) { return function_of_floats("asinh", x, area_sine, where); }
Tensor acosh(const Tensor& x, Location where) { return function_of_floats("acosh", x, area_cosine, where); }
Tensor atanh(const Tensor& x, Location where) { return function_of_floats("atanh", x, area_tangent, where); }

Tensor atan2(const Tensor& y, const Tensor& x, Location where) {
  Call call("atan2", {y, x}, where);
  call.expect(Kind::floats, y);
  const DType type = call.common_type(y.dtype(), x.dtype());
  return call.define({}, call.broadcast(y.shape(), x.shape()), [&](const Tuple& i) {
    return taut::cast(type, angle_of_point(widened(broadcast_read(y, i)), widened(broadcast_read(x, i))));
  });
}

}  // namespace taut::op
