// The table that makes expressions that are built alike one node. Only `make` uses it.
#pragma once

#include <tuple>

#include "te/expr/node.h"

namespace taut::detail {

// The living node with these fields, or else a new one, whose derived fields are filled in.
Expr intern(Node wanted);

// All that tells two nodes apart, other than what their operands are.
inline auto own_fields(const Node& node) {
  return std::tuple(node.op, node.type, node.symbol ? node.symbol->id : -1, node.payload, node.untyped,
                    node.operands.size());
}

// The order of Node::variables.
inline bool is_older(const Node* a, const Node* b) { return a->symbol->id < b->symbol->id; }

}  // namespace taut::detail
