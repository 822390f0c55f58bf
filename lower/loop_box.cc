// Turns the guards of some loops into their bounds.
//
//   for i in 0..16: if 16 * o + i < 40:
//     for j in 0..16: if 0 <= j - 1:              is the box    i in 0..min(16, 40 - 16 * o),  j in 1..16
#include "lower/loop_box.h"

#include <ranges>

#include "te/arith/interval.h"

namespace taut::detail {
namespace {

bool add_condition(LoopBox& box, const Expr& condition) {
  const auto is_used = [&](const LoopBox::Side& side) { return uses(condition, side.variable); };
  // An effect may rely on the guards before it, and on being inside the loops.
  if (condition->has_effect || std::ranges::count_if(box.sides, is_used) > 1) return false;
  const auto side = std::ranges::find_if(box.sides, is_used);
  if (side == box.sides.end()) {
    box.is_reached = box.is_reached && condition;
    return true;
  }
  const std::optional<Interval> range = solve_for(side->variable, condition);
  if (!range) return false;
  if (range->min.defined()) side->begin = max(side->begin, range->min);
  if (range->max.defined()) side->end = min(side->end, range->max + 1);
  return true;
}

}  // namespace

std::vector<Expr> LoopBox::variables() const {
  std::vector<Expr> all;
  for (const Side& side : sides) all.push_back(side.variable);
  return all;
}

Stmt LoopBox::loops_over(const std::vector<Expr>& exprs, Stmt body) const {
  for (const auto& [variable, begin, end] : std::views::reverse(sides)) {
    if (any_uses(exprs, variable)) body = for_loop(variable, begin, end, LoopKind::serial, body);
  }
  return body;
}

Expr LoopBox::stride_of(const Expr& offset, const Expr& variable) const {
  const Sum step = Sum::of(substitute(offset, {{variable, variable + 1}})) - Sum::of(offset);
  return step.overflowed || uses_any(step.expr(), variables()) ? Expr() : step.expr();
}

std::optional<LoopBox> box_of(const Nest& nest, size_t first, const BufferMap& buffers) {
  LoopBox box{{}, boolean(true)};
  for (const Loop& loop : nest.loops | std::views::drop(first)) {
    if (uses_any(loop.extent, box.variables()) || (loop.extent->has_effect && !box.sides.empty())) return std::nullopt;
    box.sides.push_back({loop.variable, integer(0), buffers.in_control(nest, loop.extent)});
  }
  for (const Guard& guard : nest.guards) {
    if (guard.depth <= first) continue;
    for (const Expr& condition : conjuncts(guard.condition)) {
      if (!add_condition(box, condition)) return std::nullopt;
    }
  }
  for (const LoopBox::Side& side : box.sides) box.is_reached = box.is_reached && side.begin < side.end;
  return box;
}

}  // namespace taut::detail
