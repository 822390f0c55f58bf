#include "te/tensor/wrapping.h"

#include <unordered_set>

namespace taut::detail {

Facts facts_of(const Formula& formula, const std::vector<Expr>& shape) {
  Facts facts;
  if (!formula.is<Formula::Scatter>()) {  // Its updates run even if it has no elements.
    for (size_t d = 0; d < shape.size(); ++d) facts.bind(formula.axes[d], integer(0), shape[d]);
  }
  for (const ReduceRange& range : formula.ranges()) facts.bind(range.axis, range.begin, range.end);
  return facts;
}

Formula mark_wrapping(Formula formula, const std::vector<Expr>& shape) {
  constexpr ConstantInterval small_size{0, 16};
  const std::vector<Expr> nodes = post_order(formula.expressions());
  if (std::ranges::none_of(nodes, is_arithmetic)) return formula;

  std::vector<Expr> indices = formula.targets();
  for (const ReduceRange& range : formula.ranges()) indices.insert(indices.end(), {range.begin, range.end});
  for (const Expr& node : nodes) {
    if (node->op == Op::read) indices.insert(indices.end(), node->operands.begin(), node->operands.end());
  }
  const std::vector<Expr> index_nodes = post_order(indices);
  const std::unordered_set<Expr> in_index(index_nodes.begin(), index_nodes.end());

  Facts facts;
  indices.insert(indices.end(), shape.begin(), shape.end());
  for (const Expr& variable : find_all(indices, Op::variable)) {
    if (is_size(variable)) facts.bound(variable, small_size);
  }
  const auto rule = [&](const Expr& original, const Expr& e) {
    if (!is_arithmetic(e) || (in_index.contains(original) && !e->has_call && facts.cannot_wrap(e))) return e;
    return wrapping(e);
  };
  Rewriter mark{rule};
  // Not `bind`, which would assume that no loop is empty: that may take larger sizes.
  for (size_t d = 0; d < shape.size(); ++d) {
    facts.bound(formula.axes[d], {0, std::max<Wide>(facts.constant_bounds(shape[d]).max, 0)});
  }
  for (const ReduceRange& range : formula.ranges()) {
    const Wide first = facts.constant_bounds(mark(range.begin)).min;
    facts.bound(range.axis, {first, std::max(first, facts.constant_bounds(mark(range.end)).max - 1)});
  }
  formula.transform(std::move(mark));
  return formula;
}

}  // namespace taut::detail
