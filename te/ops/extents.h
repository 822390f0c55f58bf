// Arithmetic on extents that never wraps.
//
// An Expr wraps, and folds its constants as it is built: 3 * 6148914691236517206 is 2 before any shape is checked. So
// an operator that computes an extent from its caller's numbers does so here, where a number above the limit on a
// tensor's elements is refused. What depends on sizes is checked by the kernel, with every other stage's shape.
#pragma once

#include "te/ops/call.h"

namespace taut::op {

// These take i64 expressions, and give the plain sum or product.
Expr sum_of_extents(const Call& call, const Tuple& terms);
Expr product_of_extents(const Call& call, const Expr& a, const Expr& b);

// How many of begin, begin + step, ... come before `end`. Constants may lie anywhere in i64, and the step is not 0.
Expr length_of_range(const Call& call, const Expr& begin, const Expr& end, const Expr& step);

}  // namespace taut::op
