// A guard is over the reader's loops, which the producer does not have. Solving each coordinate for a loop puts it
// over the coordinates.
//
//   select(j <= 8 * o + i, P(8 * o + i, j), 0)    gives    P(c0, c1) where c1 <= c0
#include "bound/projection.h"

#include <ranges>

#include "te/arith/interval.h"
#include "te/tensor/guards.h"

namespace taut::detail {
namespace {

// Solves `coordinate = value` for one of the inner loops, if it can: c = 8 * o + i gives i = c - 8 * o.
ExprMap solved_for_a_loop(const Expr& coordinate, const Expr& value, const std::vector<Expr>& inner) {
  if (value->has_effect) return {};
  const Sum sum = Sum::of(value);
  for (const auto& [atom, coefficient] : std::views::reverse(sum.terms)) {
    const Sum rest = sum.without(atom);
    if (!contains(inner, atom) || std::abs(coefficient) != 1 || uses(rest.expr(), atom)) continue;
    return {{atom, ((Sum::of(coordinate) - rest) * coefficient).expr()}};
  }
  return {};
}

// Whether `excess <= 0` bounds one coordinate, so that the edges of its dim say as much. They do not if the condition
// leaves an outer loop only one value: under 8 * o + i < 5 the index 8 * o + i is simply i, and its edges have no o.
bool is_in_the_edges(const Sum& excess, const Run& run, const std::vector<Expr>& outer_loops) {
  std::vector<Expr> coordinates;
  for (const Dim& dim : run.dims) coordinates.push_back(dim.coordinate);
  const auto [on_coordinates, rest] = excess.partition(coordinates);
  if (on_coordinates.terms.size() != 1 || !is_affine(on_coordinates)) return false;

  const Term& term = on_coordinates.terms[0];
  const Dim& dim =
      *std::ranges::find_if(run.dims, [&](const Dim& other) { return other.coordinate.same_as(term.atom); });
  const Expr& edge = term.coefficient > 0 ? dim.last : dim.first;
  const auto is_missing = [&, bound = rest.expr()](const Expr& loop) { return uses(bound, loop) && !uses(edge, loop); };
  return !edge.defined() || std::ranges::none_of(outer_loops, is_missing);
}

// The conditions that a point meets if this use reads it.
std::vector<Expr> project(const Run& run, const Run::Use& use, size_t outer, const Facts& facts,
                          const ReadyTest& is_ready) {
  const Access& access = *use.access;
  // Data decides only for a gather, whose indices may mean nothing where the reader does not use them.
  const bool follows_data = std::ranges::any_of(run.indices, [](const Expr& e) { return e->has_data; });
  std::vector<Expr> guards;
  for (const Expr& guard : access.context.guards) {
    if (facts.is_assumed(guard) || guard->has_call || (guard->has_data && !(follows_data && is_ready(guard)))) continue;
    std::ranges::copy(conjuncts(unguarded(guard)), std::back_inserter(guards));
  }
  if (guards.empty()) return {};

  const std::vector<Expr> inner = access.context.variables_from(outer);
  std::vector<Expr> values = use.coordinates;
  for (size_t d = 0; d < run.dims.size(); ++d) {
    const ExprMap solution = solved_for_a_loop(run.dims[d].coordinate, values[d], inner);
    if (solution.empty()) continue;
    values = Facts().simplify(substitution(solution)(values));
    guards = Facts().simplify(substitution(solution)(guards));
  }

  std::vector<Expr> outer_loops = access.context.variables_from(0);
  outer_loops.resize(outer);
  std::vector<Expr> projected;
  for (Expr guard : guards) {
    const std::optional<Sum> excess = guard->has_data ? std::nullopt : as_nonpositive(guard);
    if (excess && is_in_the_edges(*excess, run, outer_loops)) continue;
    // It holds for some value of the loops that are left if it holds for the best.
    if (excess && is_affine(*excess) && uses_any(guard, inner)) {
      // The access's own facts would take this very guard for granted.
      Facts in_loops = facts;
      for (const Loop& loop : access.context.loops | std::views::drop(outer)) {
        in_loops.bind(loop.variable, integer(0), loop.extent);
      }
      const Expr least = relax(excess->expr(), Side::low, inner, in_loops, Narrowing::none);
      if (least.defined()) guard = least <= 0;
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

std::vector<Expr> guards_on_sizes(const std::vector<const Access*>& accesses) {
  if (accesses.empty()) return {boolean(false)};
  Run run;
  for (const Access* access : accesses) run.uses.push_back({access, {}});
  std::vector<Expr> guards = project_guards(run, 0, Facts(), [](const Expr& /*data*/) { return false; });
  std::erase_if(guards, [](const Expr& guard) { return !is_over_sizes(guard); });
  return guards;
}

}  // namespace taut::detail
