#pragma once

#include "lower/visit.h"

namespace taut::detail {

// Updates a whole tile of accumulators also where a tail of symbolic length leaves part of it unused.
// `tile_variables` are those of the unrolled and vectorized loops that pick an accumulator, and `reduction_variables`
// those of the reduction loops.
Stmt without_tail_guards(const Stmt& nest, const std::vector<Expr>& tile_variables,
                         const std::vector<Expr>& reduction_variables);

}  // namespace taut::detail
