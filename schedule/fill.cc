// `make` folds integers alone, since a kernel's float functions may differ from the C library's in the last place.
// No result depends on a fill, so here the C library's will do.
#include "schedule/fill.h"

#include <cmath>

#include "te/arith/constant_interval.h"
#include "te/expr/walk.h"

namespace taut::detail {
namespace {

double as_double(const Expr& constant) {
  return is_float(constant->type) ? float_value(constant) : static_cast<double>(integer_value(constant));
}

// As `cast` converts.
Expr constant_of_type(DType type, double value) {
  if (is_float(type)) return floating(value, type);
  if (type == DType::boolean) return boolean(value != 0);
  const ConstantInterval range = bounds_of_type(type);
  const double beyond_all_types = 0x1p65;
  const Wide whole = std::isnan(value) ? 0 : static_cast<Wide>(std::clamp(value, -beyond_all_types, beyond_all_types));
  return integer(static_cast<int64_t>(std::clamp(whole, range.min, range.max)), type);
}

// Of an operation on constants, of which it or the first is a float.
double float_result(const Expr& e) {
  const double a = as_double(e->operands.front());
  const double b = as_double(e->operands.back());
  switch (e->op) {
    case Op::add: return a + b;
    case Op::sub: return a - b;
    case Op::mul: return a * b;
    case Op::neg: return -a;
    case Op::div: return a / b;
    case Op::mod: return a - (b * std::floor(a / b));
    case Op::min: return std::isnan(b) ? b : std::min(a, b);
    case Op::max: return std::isnan(b) ? b : std::max(a, b);
    case Op::abs: return std::abs(a);
    case Op::cast: return a;
    case Op::fma: return std::fma(a, as_double(e->operands[1]), b);
    case Op::eq: return a == b ? 1 : 0;
    case Op::ne: return a != b ? 1 : 0;
    case Op::lt: return a < b ? 1 : 0;
    case Op::le: return a <= b ? 1 : 0;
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
    case Op::round: return std::nearbyint(a);
    // A fill has no such node, or `make` has folded it.
    case Op::constant:
    case Op::variable:
    case Op::read:
    case Op::load:
    case Op::call:
    case Op::check:
    case Op::reduce:
    case Op::bit_and:
    case Op::bit_or:
    case Op::bit_xor:
    case Op::popcount:
    case Op::bitcast:
    case Op::shift_left:
    case Op::shift_right:
    case Op::logical_and:
    case Op::logical_or:
    case Op::logical_not:
    case Op::select: break;
  }
  internal_error("a fill does not come to a constant");
}

}  // namespace

Expr evaluated_fill(const Expr& fill) {
  return rewrite(fill,
                 [](const Expr& e) { return e->op == Op::constant ? e : constant_of_type(e->type, float_result(e)); });
}

Number number_in(const Expr& constant) {
  if (is_float(constant->type)) return {float_value(constant)};
  const Wide value = integer_value(constant);
  return value > INT64_MAX ? Number{static_cast<uint64_t>(value)} : Number{static_cast<int64_t>(value)};
}

}  // namespace taut::detail
