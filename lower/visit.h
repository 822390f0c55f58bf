// Walks over statements, for code that cares about a few kinds and leaves the others as they are.
#pragma once

#include <functional>
#include <vector>

#include "lower/ir.h"
#include "te/expr/walk.h"

namespace taut::detail {

using StmtFunction = std::function<Stmt(const Stmt&)>;

// The statements directly inside one, and its own expressions.
std::vector<Stmt> children_of(const Stmt& stmt);
std::vector<Expr> expressions_of(const Stmt& stmt);

// A statement with those replaced. If none changes, it is the very same statement.
Stmt map_children(const Stmt& stmt, const StmtFunction& function);
Stmt map_expressions(const Stmt& stmt, const ExprFunction& function);

// Over a statement and all inside it.
void visit(const Stmt& root, const std::function<void(const Stmt&)>& function);
Stmt rewrite_bottom_up(const Stmt& root, const StmtFunction& rule);
Stmt rewrite_expressions(const Stmt& root, Rewriter rewriter);
Stmt substitute(const Stmt& root, const Expr& variable, const Expr& value);
std::vector<Expr> all_expressions(const Stmt& root);

}  // namespace taut::detail
