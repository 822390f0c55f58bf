#pragma once

#include "lower/visit.h"

namespace taut::detail {

// Updates a whole tile of accumulators also where a tail of symbolic length leaves part of it unused.
// `tile_variables` are those of the unrolled and vectorized loops that pick an accumulator. `element_guards` are the
// conditions without which an accumulator is never written out. Any other guard must stay.
Stmt without_tail_guards(const Stmt& nest, const std::vector<Expr>& tile_variables,
                         const std::vector<Expr>& element_guards);

}  // namespace taut::detail
