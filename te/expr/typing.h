// How C++ numbers get their types, and which types may meet.
#pragma once

#include <string_view>

#include "te/expr/node.h"

namespace taut::detail {

// Refuses what cannot stand inside an expression: a null Expr, or one that is too deep.
void check_operand(const Expr& e, Location where);

// Whether no value of the one type is lost in the other, and both are integers or the same.
bool widens(DType from, DType to);

// The expression, with any untyped numbers in their C++ types.
Expr settled(const Expr& e, Location where);

// The expression in this type. Only untyped numbers and narrower integers convert.
Expr coerced(const Expr& e, DType type, Location where);

// Any integer as an i64. `role` is "an index", say.
Expr as_index(const Expr& e, std::string_view role, Location where);

Expr as_condition(const Expr& e, std::string_view role, Location where);

// Brings two operands to one type. They stay untyped if both are.
std::pair<Expr, Expr> unified(const Expr& a, const Expr& b, Location where);

// A node of unified operands, which is untyped if they are.
Expr make_typed(Op op, std::vector<Expr> operands, Location where);

}  // namespace taut::detail
