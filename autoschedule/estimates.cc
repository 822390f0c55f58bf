#include "autoschedule/estimates.h"

#include "schedule/loops.h"

namespace taut::detail {
namespace {

// A prime, so that no tile is favoured for dividing it.
constexpr int64_t usual_size = 1009;
// For a range that depends on data, such as the length of a bag of words.
constexpr int64_t usual_ragged_extent = 16;

}  // namespace

int64_t estimate(const Expr& extent) {
  if (extent->op == Op::constant) return extent->payload;
  const Expr value = rewrite(extent, [](const Expr& e) { return is_size(e) ? integer(usual_size) : e; });
  return std::max<int64_t>(value.as_int().value_or(usual_ragged_extent), 1);
}

double estimated_elements(const Tensor& tensor) {
  double count = 1;
  for (const Expr& extent : tensor.shape()) count *= static_cast<double>(estimate(extent));
  return count;
}

std::vector<int64_t> estimated_loop_extents(const StageData& stage, const ExprMap& extents) {
  std::vector<Expr> variables;
  for (const Leaf& leaf : stage.leaves) variables.push_back(new_variable(leaf.axis.name()));
  std::vector<int64_t> counts;
  for (const Expr& extent : interpret_loops(stage, extents, variables).extents) counts.push_back(estimate(extent));
  return counts;
}

bool is_fixed_range(const ReduceRange& range) { return is_over_sizes(range.begin) && is_over_sizes(range.end); }

Expr row_major_offset(const Expr& read) {
  const std::vector<Expr> indices = indices_of(read);
  const std::vector<Expr>& shape = read->as<Definition>().shape;
  Sum offset;
  for (size_t d = 0; d < indices.size(); ++d) offset = (offset * estimate(shape[d])) + Sum::of(indices[d]);
  const auto is_variable = [](const Term& term) { return term.atom->op == Op::variable; };
  if (std::ranges::all_of(offset.terms, is_variable)) return offset.expr();
  return Facts().simplify_around_effects(offset.expr());
}

std::optional<int64_t> stride_of(const Expr& read, const Axis& axis) {
  if (!uses(read, axis)) return 0;
  const Sum moving = Sum::of(row_major_offset(read)).partition({axis}).first;
  if (moving.terms.size() != 1 || !moving.terms[0].atom.same_as(axis)) return {};
  return moving.terms[0].coefficient;
}

bool is_dense_along(const std::vector<Expr>& reads, const Axis& axis) {
  const auto is_dense_or_still = [&](const Expr& read) {
    const std::optional<int64_t> stride = stride_of(read, axis);
    return stride && *stride >= -1 && *stride <= 1;
  };
  return any_uses(reads, axis) && std::ranges::all_of(reads, is_dense_or_still);
}

int last_long_axis(const Tensor& tensor) {
  int d = tensor.rank() - 1;
  while (d >= 0 && tensor.shape()[d].as_int() == 1) --d;
  return d;
}

}  // namespace taut::detail
