// The simplifier's rules. Each takes one node whose operands are simplified, and gives an expression of equal value, or
// the node itself. A rule need not look out for checks or calls: simplify.cc turns down a result that has lost one.
#pragma once

#include "te/arith/facts.h"

namespace taut::detail {

// For a node of type i64.
Expr apply_index_rules(const Expr& e, const Facts& facts);

// For a boolean node.
Expr apply_condition_rules(const Expr& e, const Facts& facts);

// For a select of any type.
Expr apply_select_rules(const Expr& e);

}  // namespace taut::detail
