// Carries the facts of loops and branches down to each expression, and simplifies it with them.
//
//   for o in 0..1:
//     for k in 0..8:                                   becomes      for k in 0..8: b[k] = a[0]
//       if k < 30: b[8 * o + k] = a[k / 8]
#include "lower/passes.h"

namespace taut::detail {
namespace {

Stmt simplify_loop(const For& loop, const Facts& facts) {
  const Expr begin = facts.simplify(loop.begin);
  const Expr end = facts.simplify(loop.end);
  const ConstantInterval trips = facts.constant_bounds(Sum::of(end) - Sum::of(begin));
  if (!begin->has_effect && !end->has_effect) {
    if (trips.max <= 0) return {};
    if (trips.max == 1 && !is_on_gpu(loop.kind)) {
      return simplify_statement(if_then(begin < end, substitute(loop.body, loop.variable, begin)), facts);
    }
  }
  const Facts inside = facts.binding(loop.variable, begin, end);
  return for_loop(loop.variable, begin, end, loop.kind, simplify_statement(loop.body, inside));
}

Stmt simplify_branch(const If& branch, const Facts& facts) {
  const Expr condition = facts.simplify(branch.condition);
  const auto side = [&](const Stmt& stmt, const Expr& holds) {
    return stmt.empty() || is_false(holds) ? Stmt() : simplify_statement(stmt, facts.assuming(holds));
  };
  return if_then(condition, side(branch.then, condition), side(branch.otherwise, !condition));
}

}  // namespace

Stmt simplify_statement(const Stmt& root, const Facts& facts) {
  if (const auto* loop = root.as<For>()) return simplify_loop(*loop, facts);
  if (const auto* branch = root.as<If>()) return simplify_branch(*branch, facts);
  const Stmt own = map_expressions(root, [&](const Expr& e) { return facts.simplify(e); });
  const auto* rounds = own.as<Rounds>();
  const Facts inside = rounds ? facts.binding(rounds->variable, integer(0), rounds->end) : facts;
  return map_children(own, [&](const Stmt& child) { return simplify_statement(child, inside); });
}

}  // namespace taut::detail
