#pragma once

#include "te/expr/node.h"

namespace taut::detail {

// The value of a node that is about to be made, judging by its own operands alone. Null if it has to be made. This
// may leave out an operand that has an effect, and `make` then does not use it.
Expr fold_constants(const Node& node);

}  // namespace taut::detail
