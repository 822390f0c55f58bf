// A GPU's driver has no mathematical library, so these functions of f64 become plain arithmetic, within a few units of
// the last place. Each reduces its argument to a small one, and takes a Taylor series there. Those of f32 are the same
// as on a CPU (codegen/elementary.cc).
#include <cmath>
#include <numbers>

#include "lower/gpu/passes.h"

namespace taut::detail {
namespace {

Expr real(double value) { return floating(value, DType::f64); }
Expr choose(const Expr& condition, const Expr& a, const Expr& b) { return make(Op::select, {condition, a, b}); }
// It rounds once, which all that follows relies on, even where the kernel's own floats are strict.
Expr fused(const Expr& a, const Expr& b, const Expr& c) { return make({Op::fma, DType::f64, {a, b, c}, must_fuse}); }
Expr has_sign(const Expr& x) { return bitcast(DType::i64, x) < 0; }
Expr with_sign(const Expr& is_negative, const Expr& x) { return choose(is_negative, -x, x); }
Expr power_of_two(const Expr& exponent) { return bitcast(DType::f64, (exponent + 1023) << 52); }

// The sum of coefficient(n) * x^n, for n from 0 to `last`.
Expr series(const Expr& x, int last, const std::function<double(int)>& coefficient) {
  Expr total = real(coefficient(last));
  for (int n = last - 1; n >= 0; --n) total = fused(total, x, real(coefficient(n)));
  return total;
}

double inverse_factorial(int n) { return n < 2 ? 1 : static_cast<double>(1 / std::tgamma(n + 1.0L)); }

// A number with twice the digits, as a sum.
struct TwoDoubles {
  Expr high, low;
};
constexpr double ln2_high = 0x1.62e42fefa39efp-1, ln2_low = 0x1.abc9e3b39803fp-56;

// (e^r - 1 - r) / r^2, for |r| < 0.35.
Expr rest_of_exp(const Expr& r) {
  return series(r, 12, [](int n) { return inverse_factorial(n + 2); });
}

Expr exp_of(const TwoDoubles& x) {
  const Expr bounded = clamp(x.high, -800.0, 800.0);
  const Expr turns = round(bounded * std::numbers::log2e);
  const Expr r = fused(turns, real(-ln2_high), bounded);
  const Expr r_low = fused(turns, real(-ln2_low), choose(bounded == x.high, x.low, real(0)));
  const Expr head = 1 + r, tail = (r * r * rest_of_exp(r)) + ((1 - head) + r);
  const Expr near_one = head + fused(r_low, head + tail, tail);
  const Expr n = convert(DType::i64, turns);  // In two steps, so that a result may overflow or be denormal.
  return near_one * power_of_two(n >> 1) * power_of_two(n - (n >> 1));
}

// Of a positive, finite x. With x = m * 2^n and s = (m - 1) / (m + 1), it is n * ln 2 + 2 * (s + s^3 / 3 + ...).
TwoDoubles precise_log(const Expr& x) {
  const Expr is_denormal = x < 0x1p-1022;
  const Expr normal = choose(is_denormal, x * 0x1p54, x);
  const Expr exponent = (bitcast(DType::i64, normal) - std::bit_cast<int64_t>(std::numbers::sqrt2 / 2)) >> 52;
  const Expr m = bitcast(DType::f64, bitcast(DType::i64, normal) - (exponent << 52));
  const Expr n = convert(DType::f64, exponent) - choose(is_denormal, real(54), real(0));
  const Expr f = m - 1, s = f / (m + 1);
  const Expr s_low = fused(-s, f, f - (2 * s)) / (m + 1);
  const Expr rest = s * s * s * series(s * s, 11, [](int k) { return 2.0 / ((2 * k) + 3); });
  const Expr whole = n * ln2_high, sum = whole + (2 * s);
  const Expr lost = ((whole - sum) + (2 * s)) + fused(n, real(ln2_high), -whole);
  const Expr low = lost + (n * ln2_low) + fused(2 * s_low, fused(s, s, real(1)), rest);
  const Expr high = sum + low;
  return {high, (sum - high) + low};
}

Expr log_of(const Expr& x) {
  const Expr at_ends = choose(x == 0, real(-INFINITY), choose(x > 0, x, real(NAN)));
  return choose(x > 0 && x < INFINITY, precise_log(x).high, at_ends);
}

Expr pow_of(const Expr& x, const Expr& y) {
  const Expr base = abs(x);
  const TwoDoubles logarithm = precise_log(base);
  const Expr exponent = y * log_of(base);
  const Expr magnitude = exp_of({exponent, fused(y, logarithm.low, fused(y, logarithm.high, -exponent))});
  const Expr is_whole = floor(y) == y, is_odd = is_whole && floor(y / 2) * 2 != y;
  const Expr is_one = y == 0 || x == 1 || (x == -1 && abs(y) == INFINITY);
  const Expr is_complex = x < 0 && x > -INFINITY && !is_whole;
  return choose(is_one, real(1), choose(is_complex, real(NAN), with_sign(has_sign(x) && is_odd, magnitude)));
}

Expr tanh_of(const Expr& x) {
  const Expr twice = min(2 * abs(x), 80.0);
  const Expr grown =
      choose(twice < 0.35, fused(twice * twice, rest_of_exp(twice), twice), exp_of({twice, real(0)}) - 1);
  return with_sign(has_sign(x), grown / (grown + 2));
}

// erf x = 2 / sqrt(pi) * x * exp(-x^2) * the sum of (2 * x^2)^n / (2n + 1)!!, all of whose terms are positive.
Expr erf_of(const Expr& x) {
  const Expr square = x * x;
  Expr total = real(1);
  for (int n = 100; n > 0; --n) total = fused(total, square * (2.0 / ((2 * n) + 1)), real(1));
  const Expr value = 2 * std::numbers::inv_sqrtpi * x * exp_of({-square, real(0)}) * total;
  return choose(abs(x) >= 6, with_sign(has_sign(x), real(1)), clamp(value, -1.0, 1.0));
}

// Three parts of pi / 2 reach as far as 2^45. Beyond, where neighbouring f64 are 0.01 apart, it gives NaN.
Expr sine_of(const Expr& x, int64_t quarter_turns_ahead) {
  const Expr turns = round(x * (2 * std::numbers::inv_pi));
  Expr r = x;
  for (const double part : {0x1.921fb54442d18p0, 0x1.1a62633145c07p-54, -0x1.f1976b7ed8fbcp-110}) {
    r = choose(turns == 0, x, fused(turns, real(-part), r));
  }
  const auto alternating = [&](int first) {
    return series(-(r * r), 8, [&](int n) { return inverse_factorial((2 * n) + first); });
  };
  const Expr quarter = convert(DType::i64, turns) + quarter_turns_ahead;
  const Expr value = choose((quarter & 1) == 0, r * alternating(1), alternating(0));
  return choose(abs(x) <= 0x1p45, with_sign((quarter & 2) != 0, value), real(NAN));
}

Expr sigmoid_of(const Expr& x) {
  const Expr small = exp_of({-abs(x), real(0)});
  return choose(x < 0, small, real(1)) / (1 + small);
}

Expr expanded(const Expr& e) {
  if (e->type != DType::f64) return e;
  switch (e->op) {
    case Op::exp: return exp_of({e->operands[0], real(0)});
    case Op::log: return log_of(e->operands[0]);
    case Op::pow: return pow_of(e->operands[0], e->operands[1]);
    case Op::tanh: return tanh_of(e->operands[0]);
    case Op::erf: return erf_of(e->operands[0]);
    case Op::sigmoid: return sigmoid_of(e->operands[0]);
    case Op::sin: return sine_of(e->operands[0], 0);
    case Op::cos: return sine_of(e->operands[0], 1);
    default: return e;
  }
}

}  // namespace

Stmt expand_double_functions(const Stmt& root) { return rewrite_expressions(root, bottom_up(expanded)); }

}  // namespace taut::detail
