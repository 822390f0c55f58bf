#pragma once

#include "te/arith/facts.h"
#include "te/tensor/definition.h"

namespace taut::detail {

// The ranges of the formula's axes and reduction axes.
Facts facts_of(const Formula& formula, const std::vector<Expr>& shape);

// Marks as `may_wrap` the i64 arithmetic of a user's formula, so that the simplifier leaves it alone until it
// can prove that nothing overflows. Arithmetic in an index or a range is trusted, unless it could overflow
// even for small sizes.
Formula mark_wrapping(Formula formula, const std::vector<Expr>& shape);

}  // namespace taut::detail
