// What can be left out of the loops that update a reduction's tile of accumulators.
#pragma once

#include "bound/plan.h"
#include "lower/visit.h"

namespace taut::detail {

// Updates the whole tile also where a tail of symbolic length leaves part of it unused, so that edge tiles run the
// same code as the others. The unused part reads the first row again, or zeros. `places` are the variables of the
// unrolled and vectorized loops that pick an accumulator, and `steps` those of the reduction loops.
Stmt without_tail_guards(const Stmt& nest, const std::vector<Expr>& places, const std::vector<Expr>& steps);

// The next state of a tile that starts from the identity, at the loop `first`. A member that keeps one of the positions
// so far, as that of argmax does, is never beyond a position that only rises. Comparisons that follow from this fold.
std::vector<Expr> without_tie_breaks(const Nest& nest, size_t first, const std::vector<Expr>& next);

}  // namespace taut::detail
