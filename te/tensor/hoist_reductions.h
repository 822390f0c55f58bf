#pragma once

#include "te/tensor/formula.h"

namespace taut::detail {

// Gives each reduction inside the expressions of a formula a stage of its own, and reads that in its place. `name` and
// `shape` are those of the tensor that the formula will define.
Formula hoist_reductions(Formula formula, const std::string& name, const std::vector<Expr>& shape, Location where);

}  // namespace taut::detail
