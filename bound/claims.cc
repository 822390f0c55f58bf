#include "bound/claims.h"

#include <fmt/format.h>

#include "te/expr/print.h"

namespace taut::detail {

Expr within(const Expr& e, const Expr& begin, const Expr& end) {
  return make(Op::logical_and, {make(Op::le, {begin, e}), make(Op::lt, {e, end})});
}

Expr is_needed(const Expr& value, const Dim& dim) {
  std::vector<Expr> conditions{within(value, dim.origin, make(Op::add, {dim.origin, dim.size}))};
  if (dim.first.defined()) conditions.push_back(make(Op::le, {dim.first, value}));
  if (dim.last.defined()) conditions.push_back(make(Op::le, {value, dim.last}));
  return conjunction(conditions);
}

std::vector<Claim> claims_to_be_computed(const Run& run, const StageData& stage) {
  std::vector<Claim> claims;
  for (const Dim& dim : run.dims) {
    claims.push_back({within(dim.coordinate, dim.origin, make(Op::add, {dim.origin, dim.size})),
                      fmt::format("leaves the region on axis {}", dim.axis)});
    const std::string skipped = fmt::format("leaves the computed part of axis {}", dim.axis);
    if (dim.first.defined()) claims.push_back({make(Op::le, {dim.first, dim.coordinate}), skipped});
    if (dim.last.defined()) claims.push_back({make(Op::le, {dim.coordinate, dim.last}), skipped});
  }
  for (size_t axis = 0; axis < run.indices.size(); ++axis) {
    claims.push_back({within(run.indices[axis], integer(0), stage.definition->shape[axis]),
                      fmt::format("leaves the tensor on axis {}", axis)});
  }
  for (const std::vector<Expr>* guards : {&run.guards, &run.window_guards}) {
    for (const Expr& guard : *guards) claims.push_back({guard, fmt::format("is skipped by the guard {}", guard)});
  }
  return claims;
}

ExprMap add_points_of(const Run& run, const StageData& stage, const ExprMap& iteration, Context& context) {
  ExprMap point = iteration;
  for (const Dim& dim : run.dims) {
    const Expr step = new_variable(dim.coordinate->symbol->name);
    context.loops.push_back({step, dim.size});
    point.emplace(dim.coordinate, make(Op::add, {substitute(dim.origin, iteration), step}));
  }
  Rewriter at_point = substitution(point);
  // Leaving out a condition on data only adds points, of which the claims must then hold too.
  for (const auto& [condition, failure] : claims_to_be_computed(run, stage)) {
    if (!condition->has_effect) context.guards.push_back(at_point(condition));
  }
  return point;
}

}  // namespace taut::detail
