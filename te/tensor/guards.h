// Turns lazy expressions into eager ones.
#pragma once

#include <utility>
#include <vector>

#include "te/expr/node.h"

namespace taut::detail {

struct GuardedExprs {
  std::vector<Expr> roots;
  std::vector<std::pair<Expr, Expr>> effects;  // Each as it was, and with a guard that it got. Some get several.
};

// Gives each effect, as its guard, the conditions of the selects, && and || that lead to it. Evaluating every
// node of the result then does the same as evaluating the original lazily. `where` is for the size limit.
GuardedExprs guard_effects(const std::vector<Expr>& roots, Location where);

// The value that a guarded expression has where it is needed, as a lazy expression that is safe anywhere and
// stops nothing: a read outside its tensor gives 0, and a check gives its condition.
Expr unguarded(const Expr& e);

}  // namespace taut::detail
