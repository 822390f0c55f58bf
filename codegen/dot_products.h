// Sums of narrow products (lower/narrow_products.h), by the target's dot product instructions.
#pragma once

#include <vector>

#include "codegen/expressions.h"

namespace taut::detail {

// In a vector loop, gives each such sum under the roots its value, ahead of the expressions that use it.
void define_dot_products(Builder& b, const Scope& scope, ExpressionEmitter& emit, const std::vector<Expr>& roots);

}  // namespace taut::detail
