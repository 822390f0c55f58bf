#pragma once

#include "bound/plan.h"

namespace taut::detail {

// Folds the comparisons in a reduction's next state that the order of its loops decides. The state must start from the
// identity at the loop `first`.
std::vector<Expr> fold_by_invariants(const Nest& nest, size_t first, const std::vector<Expr>& next);

}  // namespace taut::detail
