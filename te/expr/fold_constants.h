#pragma once

#include "te/expr/node.h"

namespace taut::detail {

// What a node that is about to be made comes to, judging by its own operands alone. Null if it has to be made.
Expr fold_constants(const Node& node);

}  // namespace taut::detail
