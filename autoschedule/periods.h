// A body that does different things in a short cycle along an axis. Unrolling one cycle settles all those choices:
//
//   for x: B(x) = select(x % 2 == 0, A(x / 2), 0)     becomes     vectorized for c: B(2 c) = A(c)
//                                                                 vectorized for c: B(2 c + 1) = 0
#pragma once

#include <vector>

#include "autoschedule/plan.h"

namespace taut::detail {

// The parts of some expressions that may tell of a cycle: `i % 2` and `i == 3` outside the indices of reads.
std::vector<Expr> phases_in(const std::vector<Expr>& expressions);

// The length of the cycle along an axis, or 1.
int64_t period_along(const StagePlan& stage, const Axis& axis, const Expr& extent);

}  // namespace taut::detail
