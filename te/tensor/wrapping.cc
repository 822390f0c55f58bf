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

namespace {

// The expressions that say where a formula reads, writes and loops.
std::vector<Expr> indices_and_ranges(const Formula& formula, const std::vector<Expr>& nodes) {
  std::vector<Expr> indices = formula.targets();
  for (const ReduceRange& range : formula.ranges()) indices.insert(indices.end(), {range.begin, range.end});
  for (const Expr& node : nodes) {
    if (node->op == Op::read) indices.insert(indices.end(), node->operands.begin(), node->operands.end());
  }
  return indices;
}

// Takes every size in the indices and the shape to be small, and bounds the axes by what the shape then is.
Facts facts_for_small_sizes(const Formula& formula, const std::vector<Expr>& shape, std::vector<Expr> indices) {
  constexpr ConstantInterval small_size{0, 16};
  Facts facts;
  indices.insert(indices.end(), shape.begin(), shape.end());
  for (const Expr& variable : find_all(indices, Op::variable)) {
    if (is_size(variable)) facts.bound(variable, small_size);
  }
  // Not `bind`, which would assume that no loop is empty: that may take larger sizes.
  for (size_t d = 0; d < shape.size(); ++d) {
    facts.bound(formula.axes[d], {0, std::max<Wide>(facts.constant_bounds(shape[d]).max, 0)});
  }
  return facts;
}

}  // namespace

// A(i * n + j) is trusted, as it overflows only for a tensor that cannot exist. The hash in A(i * 2^62 % 7) is marked,
// and so is i * n where it is a value and no index.
Formula mark_wrapping(Formula formula, const std::vector<Expr>& shape) {
  const std::vector<Expr> nodes = post_order(formula.expressions());
  if (std::ranges::none_of(nodes, is_arithmetic)) return formula;

  const std::vector<Expr> indices = indices_and_ranges(formula, nodes);
  const std::vector<Expr> index_nodes = post_order(indices);
  const std::unordered_set<Expr> in_index(index_nodes.begin(), index_nodes.end());
  Facts facts = facts_for_small_sizes(formula, shape, indices);

  const auto rule = [&](const Expr& original, const Expr& e) {
    if (!is_arithmetic(e)) return e;
    const bool is_trusted = in_index.contains(original) && !e->has_call && facts.cannot_wrap(e);
    return is_trusted ? e : wrapping(e);
  };
  Rewriter mark{rule};
  // A range may itself wrap, so it is marked before its axis is bounded by it.
  for (const ReduceRange& range : formula.ranges()) {
    const Wide first = facts.constant_bounds(mark(range.begin)).min;
    facts.bound(range.axis, {first, std::max(first, facts.constant_bounds(mark(range.end)).max - 1)});
  }
  formula.transform(std::move(mark));
  return formula;
}

}  // namespace taut::detail
