// A GPU's registers have 32 bits, and arithmetic on i64 takes two to dozens of instructions. So an index whose range is
// known to be small is computed in i32:
//
//   a[256 * b + t / 3 + 1]      becomes      a[i64(256 * i32(b) + i32(u32(t) / 3)) + 1]
//
// The constant stays outside, where it becomes part of the instruction and shows which accesses are neighbours.
#include "lower/gpu/passes.h"
#include "lower/low_halves.h"

namespace taut::detail {
namespace {

Expr narrowed(const Expr& e, LowHalves& low_half) {
  if (e->op == Op::load) {
    Sum varying = Sum::of(offset_of(e));
    const int64_t constant = std::exchange(varying.constant, 0);
    if (varying.overflowed || !low_half.fits(varying.expr())) return e;
    return with_operands(e, {guard_of(e), convert(DType::i64, low_half(varying.expr())) + constant});
  }
  const auto is_small_index = [&](const Expr& operand) {
    return operand->type == DType::i64 && low_half.fits(operand);
  };
  const bool takes_indices = is_comparison(e->op) || (e->op == Op::cast && is_float(e->type));
  if (!takes_indices || !std::ranges::all_of(e->operands, is_small_index)) return e;
  std::vector<Expr> operands;
  for (const Expr& operand : e->operands) operands.push_back(low_half(operand));
  return with_operands(e, std::move(operands));
}

Stmt with_narrow_offsets(const Stmt& stmt, const Facts& facts) {
  LowHalves low_half(facts);
  Rewriter narrow = bottom_up([&](const Expr& e) { return narrowed(e, low_half); });
  const auto* loop = stmt.as<For>();
  const std::optional<Facts> inside = loop ? std::optional(loop->inside(facts)) : std::nullopt;
  return map_children(map_expressions(stmt, [&](const Expr& e) { return narrow(e); }),
                      [&](const Stmt& child) { return with_narrow_offsets(child, inside ? *inside : facts); });
}

}  // namespace

Stmt narrow_offsets(const Stmt& root) { return with_narrow_offsets(root, Facts()); }

}  // namespace taut::detail
