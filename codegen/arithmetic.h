// Arithmetic, comparisons and logic.
#pragma once

#include "codegen/builder.h"
#include "te/expr/node.h"

namespace taut::detail {

// A node that has operands and no effect, from the values of those operands.
//
// No instruction promises that it cannot overflow: expressions are eager, so they also run in lanes and iterations
// that a guard has switched off, where such a promise would poison the guard itself.
Value* emit_operation(Builder& b, const Expr& e, const Values& operands);

}  // namespace taut::detail
