// Keeps windows inside windows from multiplying each other's work.
//
// In a chain of stencils where each stage is computed at the loop of the next, an inner window would start afresh
// whenever the loop around it does, and the work would grow exponentially with the depth. So it moves out, beside the
// outer window, and both slide along one loop:
//
//   for i:                              becomes    for i:
//     for j in M's fresh elements:                   P's fresh elements
//       P's fresh elements                           for j in M's fresh elements: M(j) = ...
//       M(j) = ...                                   C(i) = ...
//     C(i) = ...
//
// A producer that is no window stays where it is, and skips what only the skipped points of its reader would read.
#include "bound/nested_windows.h"

#include <span>

#include "bound/dims.h"
#include "te/arith/interval.h"

namespace taut::detail {
namespace {

// Each producer inherits the window guards of its reader, so down a chain a long one would grow without end.
constexpr size_t most_nodes_in_a_bound = 64;

bool has_guards(const RegionData& region) {
  return std::ranges::any_of(region.runs, [](const Run& run) { return !run.guards.empty(); });
}

Expr points_in(const RegionData& region) {
  Expr total = integer(0);
  for (const Run& run : region.runs) {
    Expr points = integer(1);
    for (const Dim& dim : run.dims) points = points * dim.size;
    total = total + points;
  }
  return total;
}

// The lowest or the highest value that the uses give a coordinate, where `facts` has what each one knows.
Expr bound_of_uses(const Run& run, size_t d, Side side, const std::vector<Facts>& facts,
                   const Realization& realization) {
  std::vector<Expr> bounds;
  for (size_t k = 0; k < run.uses.size(); ++k) {
    const Run::Use& use = run.uses[k];
    const std::vector<Expr> inner = use.access->context.variables_from(realization.around.loops.size());
    bounds.push_back(relax(use.coordinates[d], side, inner, facts[k]));
    if (!bounds.back().defined()) return {};
  }
  return extremum(side == Side::low ? Op::min : Op::max, bounds, realization.computed.facts());
}

}  // namespace

std::optional<LoopLevel> level_of_window_around(const LoopLevel& level, const LoopLevel& stored) {
  std::optional<LoopLevel> outermost;
  for (const Nest* nest = level.nest; nest; nest = nest->realization->computed.nest) {
    const LoopLevel& computed = nest->realization->computed;
    if (computed.loop_count() <= stored.loop_count()) break;
    if (std::ranges::any_of(nest->guards, &Guard::is_from_window)) outermost = computed;
  }
  return outermost;
}

// A region has at most a slot per read, so the outer one is no larger than the inner ones together. That says nothing
// of what guards skip, so those between must be comparisons, which the edges of a region follow.
bool is_no_more_work(const Realization& outer, const Realization& inner) {
  const auto is_comparison_of_indices = [](const Expr& guard) { return !guard->has_effect && as_nonpositive(guard); };
  const std::vector<Expr> between(inner.around.guards.begin() + std::ssize(outer.around.guards),
                                  inner.around.guards.end());
  if (has_guards(inner.region)) return false;
  if (!between.empty() && !std::ranges::all_of(conjuncts(conjunction(between)), is_comparison_of_indices)) return false;
  Expr inner_points = points_in(inner.region);
  for (const Loop& loop : std::span(inner.around.loops).subspan(outer.around.loops.size())) {
    if (!is_over_sizes(loop.extent)) return false;
    inner_points = inner_points * loop.extent;
  }
  return !is_smaller(Facts().simplify(inner_points), Facts().simplify(points_in(outer.region)), Facts());
}

// M slides, and computes only row y + 2 of its three. If M(r) reads P(r) and P(r + 1), then P needs only rows y + 2
// and y + 3 of its four.
std::vector<Expr> guards_from_reading_windows(const Run& run, const Realization& realization) {
  const size_t outer = realization.around.loops.size();
  if (outer == 0) return {};  // Over all its iterations, a window skips nothing.
  std::vector<std::vector<Expr>> of_uses;
  for (const Run::Use& use : run.uses) {
    const std::vector<Expr>& all = use.access->context.window_guards;
    of_uses.emplace_back(all.begin() + std::ssize(realization.around.window_guards), all.end());
    if (of_uses.back().empty()) return {};
  }
  if (of_uses.empty()) return {};

  // Those that use no inner loop, such as "only in the first iteration", carry over as they are.
  std::vector<Expr> guards;
  for (const Expr& guard : of_uses[0]) {
    const auto has_it = [&](const std::vector<Expr>& others) { return contains(others, guard); };
    const bool uses_inner_loop = uses_any(guard, run.uses[0].access->context.variables_from(outer));
    if (!uses_inner_loop && std::ranges::all_of(of_uses, has_it)) guards.push_back(guard);
  }

  std::vector<Facts> facts;
  for (size_t k = 0; k < run.uses.size(); ++k) {
    facts.push_back(run.uses[k].access->facts.assuming(conjunction(of_uses[k])));
  }
  const Facts around = realization.computed.facts();
  for (size_t d = 0; d < run.dims.size(); ++d) {
    const Dim& dim = run.dims[d];
    for (const Side side : {Side::low, Side::high}) {
      const Expr bound = bound_of_uses(run, d, side, facts, realization);
      if (!bound.defined() || post_order({bound}).size() > most_nodes_in_a_bound) continue;
      const bool is_low = side == Side::low;
      const Expr& edge = is_low ? dim.first : dim.last;
      for (const Expr& choice : choices_of(bound, is_low ? Op::max : Op::min)) {
        if (edge.defined() && around.proves(is_low ? choice <= edge : edge <= choice)) continue;
        guards.push_back(is_low ? choice <= dim.coordinate : dim.coordinate <= choice);
      }
    }
  }
  return guards;
}

}  // namespace taut::detail
