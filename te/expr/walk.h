// Walks over expressions. Each visits a node once, and none recurses.
#pragma once

#include <functional>
#include <unordered_map>
#include <vector>

#include "te/expr/node_table.h"

namespace taut::detail {

using ExprMap = std::unordered_map<Expr, Expr>;
using ExprFunction = std::function<Expr(const Expr&)>;

// Every node under the roots, each after its operands.
std::vector<Expr> post_order(const std::vector<Expr>& roots);

// Those of them with this op.
std::vector<Expr> find_all(const std::vector<Expr>& roots, Op op);

// Rebuilds expressions from the leaves up, and remembers its results from one call to the next.
//
//   bottom_up([](const Expr& e) { return e->op == Op::neg ? e->operands[0] : e; })(-a * -b)    gives    a * b
struct Rewriter {
  // Gives the replacement of a node, whose operands are already replaced in `rebuilt`.
  std::function<Expr(const Expr& original, const Expr& rebuilt)> rule;
  // Nodes for which this holds stay as they are, with all below them.
  std::function<bool(const Expr&)> skip = {};
  // Whether a replacement is rewritten in its turn.
  bool repeat = false;
  // The result for each node so far.
  Replacements done = {};

  Expr operator()(const Expr& root);
  std::vector<Expr> operator()(const std::vector<Expr>& roots);
};

// A Rewriter whose rule needs only the rebuilt node.
Rewriter bottom_up(ExprFunction rule, std::function<bool(const Expr&)> skip = {});
// A Rewriter that replaces whole nodes, all at once.
Rewriter replacement(ExprMap values, std::function<bool(const Expr&)> skip = {});
// The same for variables, which passes over what does not use them.
Rewriter substitution(ExprMap values);

Expr rewrite(const Expr& root, const ExprFunction& rule);
Expr substitute(const Expr& root, ExprMap values);
// Maps each key to the value at its position.
ExprMap pair_up(const std::vector<Expr>& keys, const std::vector<Expr>& values);

}  // namespace taut::detail
