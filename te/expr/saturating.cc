// Integer arithmetic that never wraps: it widens, or it saturates. All of it is composed from other operations, in the
// forms that LLVM turns into a CPU's saturating instructions.
#include <taut/expr.h>

#include "runtime/refuse.h"
#include "te/arith/constant_interval.h"
#include "te/expr/print.h"
#include "te/expr/typing.h"

namespace taut {

using namespace detail;

namespace {

using Arithmetic = Expr (*)(const Operand&, const Operand&);
using BoundsOfResult = ConstantInterval (*)(const ConstantInterval&, const ConstantInterval&);

// Each keeps its type, and a C++ number takes that of the other.
std::pair<Expr, Expr> two_integers(std::string_view name, const Operand& a, const Operand& b) {
  for (const Operand* operand : {&a, &b}) {
    check_operand(operand->expr, a.where);
    if (is_integer(operand->expr->type)) continue;
    refuse(a.where, {.cause = fmt::format("{} takes integers, but got {}", name, operand->expr->type),
                     .hint = "convert it with cast or saturating_cast"});
  }
  if (!a.expr->untyped && !b.expr->untyped) return {a.expr, b.expr};
  const auto [x, y] = unified(a.expr, b.expr, a.where);
  return {settled(x, a.where), settled(y, a.where)};
}

std::optional<DType> narrowest_type_for(const ConstantInterval& values) {
  using enum DType;
  for (const DType type : {u8, i8, u16, i16, u32, i32, u64, i64}) {
    if (values.within(bounds_of_type(type))) return type;
  }
  return std::nullopt;
}

Expr widening(std::string_view name, Arithmetic operation, BoundsOfResult bounds, const Operand& a, const Operand& b) {
  const auto [x, y] = two_integers(name, a, b);
  const std::optional<DType> wide = narrowest_type_for(bounds(bounds_of_type(x->type), bounds_of_type(y->type)));
  if (!wide) {
    refuse(a.where, {.cause = fmt::format("no type holds every result of {} on {} and {}", name, x->type, y->type),
                     .hint = "cast the operands to 32 bits or fewer, or use arithmetic that wraps"});
  }
  return operation(convert(*wide, x), convert(*wide, y));
}

std::pair<Expr, Expr> integers_of_one_type(std::string_view name, const Operand& a, const Operand& b) {
  const auto [x, y] = two_integers(name, a, b);
  return unified(x, y, a.where);
}

}  // namespace

Expr widening_add(const Operand& a, const Operand& b) { return widening("widening_add", operator+, sum_bounds, a, b); }

Expr widening_sub(const Operand& a, const Operand& b) {
  return widening("widening_sub", operator-, difference_bounds, a, b);
}

Expr widening_mul(const Operand& a, const Operand& b) {
  return widening("widening_mul", operator*, product_bounds, a, b);
}

Expr saturating_cast(DType type, const Operand& value) {
  Expr x = settled(value.expr, value.where);
  if (!is_integer(type)) {
    refuse(value.where, {.cause = fmt::format("saturating_cast gives an integer, and {} is none", type),
                         .hint = "use cast, after a clamp if you want one"});
  }
  if (!is_integer(x->type)) return convert(type, x);  // A float saturates in any cast.
  const ConstantInterval from = bounds_of_type(x->type), to = bounds_of_type(type);
  if (from.min < to.min) x = max(x, integer(static_cast<int64_t>(to.min), x->type));
  if (from.max > to.max) x = min(x, integer(static_cast<int64_t>(to.max), x->type));
  return convert(type, x);
}

Expr saturating_add(const Operand& a, const Operand& b) {
  const auto [x, y] = integers_of_one_type("saturating_add", a, b);
  const DType type = x->type;
  if (is_unsigned(type)) return min(x, ~y) + y;  // ~y is the room above y.
  if (type != DType::i64) return saturating_cast(type, widening_add(x, y));
  return x + clamp(y, lowest(type) - min(x, 0), highest(type) - max(x, 0));
}

Expr saturating_sub(const Operand& a, const Operand& b) {
  const auto [x, y] = integers_of_one_type("saturating_sub", a, b);
  const DType type = x->type;
  if (is_unsigned(type)) return max(x, y) - y;
  if (type != DType::i64) return saturating_cast(type, widening_sub(x, y));
  return x - clamp(y, max(x, -1) - highest(type), min(x, -1) - lowest(type));
}

}  // namespace taut
