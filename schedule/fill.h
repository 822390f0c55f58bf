// The fill of `pad_storage` as one number, which is how a trace keeps it.
#pragma once

#include "schedule/trace.h"
#include "te/expr/node.h"

namespace taut::detail {

// The constant that an expression without variables or effects comes to: -sqrt(4.0) gives -2.0.
Expr evaluated_fill(const Expr& fill);

Number number_in(const Expr& constant);

}  // namespace taut::detail
