// A guard is over the reader's loops, which the producer does not have. Solving each coordinate for a loop puts it
// over the coordinates.
//
//   select(j <= 8 * o + i, P(8 * o + i, j), 0)    gives    P(c0, c1) where c1 <= c0
#include "bound/projection.h"

#include "te/arith/interval.h"
#include "te/tensor/guards.h"

namespace taut::detail {
namespace {

// Uses `coordinate = value` to remove one inner loop from the expressions: c = 8 * o + i gives i = c - 8 * o.
void eliminate(const Expr& coordinate, const Expr& value, const std::vector<Expr>& inner, std::vector<Expr>& exprs) {
  const Sum sum = Sum::of(value);
  for (auto term = sum.terms.rbegin(); term != sum.terms.rend() && !value->has_effect; ++term) {
    const Sum rest = sum.without(term->atom);
    if (!contains(inner, term->atom) || std::abs(term->coefficient) != 1 || uses(rest.expr(), term->atom)) continue;
    const Expr solution = ((Sum::of(coordinate) - rest) * term->coefficient).expr();
    exprs = Facts().simplify(substitution({{term->atom, solution}})(exprs));
    return;
  }
}

// The conditions that a point meets if this use reads it.
std::vector<Expr> project(const Run& run, const Run::Use& use, size_t outer, const Facts& facts,
                          const ReadyTest& is_ready) {
  const Access& access = *use.access;
  const std::vector<Expr> inner = access.context.variables_from(outer);
  // Data decides only for a gather, whose indices may mean nothing where the reader does not use them.
  const bool follows_data = std::ranges::any_of(run.indices, [](const Expr& e) { return e->has_data; });
  std::vector<Expr> exprs = use.coordinates;  // The guards follow them.
  for (const Expr& guard : access.context.guards) {
    if (facts.is_assumed(guard) || guard->has_call || (guard->has_data && !(follows_data && is_ready(guard)))) continue;
    std::ranges::copy(conjuncts(unguarded(guard)), std::back_inserter(exprs));
  }
  if (exprs.size() == run.dims.size()) return {};
  std::vector<Expr> coordinates;
  for (const Dim& dim : run.dims) {
    eliminate(dim.coordinate, Expr(exprs[coordinates.size()]), inner, exprs);
    coordinates.push_back(dim.coordinate);
  }

  std::vector<Expr> projected;
  for (size_t k = run.dims.size(); k < exprs.size(); ++k) {
    Expr guard = exprs[k];
    if (const std::optional<Sum> excess = guard->has_data ? std::nullopt : as_nonpositive(guard)) {
      const Sum on_coordinates = excess->partition(coordinates).first;
      // The range of a dimension has those on one coordinate.
      if (on_coordinates.terms.size() == 1 && is_affine(on_coordinates)) continue;
      if (uses_any(guard, inner)) {  // It holds for some value of the loops that are left if it holds for the best.
        const Expr least =
            is_affine(*excess) ? relax(excess->expr(), Side::low, inner, access.facts, Narrowing::none) : Expr();
        if (least.defined()) guard = least <= 0;
      }
    }
    if (!uses_any(guard, inner)) std::ranges::copy(conjuncts(facts.simplify(guard)), std::back_inserter(projected));
  }
  return projected;
}

}  // namespace

std::vector<Expr> project_guards(const Run& run, size_t outer, const Facts& facts, const ReadyTest& is_ready) {
  std::vector<std::vector<Expr>> of_uses;
  for (const Run::Use& use : run.uses) {
    of_uses.push_back(project(run, use, outer, facts, is_ready));
    if (of_uses.back().empty()) return {};
  }
  // A point is needed if any use reads it. (a && b) || (a && c) is written a && (b || c), so that a can bound a loop.
  std::vector<Expr> common = of_uses[0];
  for (const std::vector<Expr>& guards : of_uses) {
    std::erase_if(common, [&](const Expr& e) { return !contains(guards, e); });
  }
  Expr any = boolean(false);
  for (std::vector<Expr>& guards : of_uses) {
    std::erase_if(guards, [&](const Expr& e) { return contains(common, e); });
    any = any || conjunction(guards);
  }
  std::ranges::copy(conjuncts(facts.simplify(any)), std::back_inserter(common));
  return common;
}

}  // namespace taut::detail
