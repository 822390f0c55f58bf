// Runs of one shape become the layers of one run. A new outermost dim counts them, and the indices choose by it.
//
//   for s in 0..8: P(8 * o + s)           becomes    for layer in 0..3, s in 0..8:
//   for s in 0..8: P(8 * o + s + 100)                  P(8 * o + s + select(layer < 1, 0, select(layer < 2, 100, 350)))
//   for s in 0..8: P(8 * o + s + 350)
//
// The choice is made once for each layer, and the stage's own loops stay as they were.
#include "bound/stack_runs.h"

#include <span>

namespace taut::detail {
namespace {

// choices[layer - first], as a balanced tree of selects.
Expr chosen_by(const Expr& layer, std::span<const Expr> choices, int64_t first = 0) {
  if (std::ranges::all_of(choices, [&](const Expr& choice) { return choice.same_as(choices[0]); })) return choices[0];
  const int64_t half = std::ssize(choices) / 2;
  return select(layer < first + half, chosen_by(layer, choices.first(half), first),
                chosen_by(layer, choices.subspan(half), first + half));
}

// The same for indices. What the first has in common with all the others stays outside the choice.
Expr index_chosen_by(const Expr& layer, const std::vector<Expr>& indices) {
  std::vector<Expr> distances;
  for (const Expr& index : indices) {
    const Sum distance = Sum::of(index) - Sum::of(indices[0]);
    if (index->has_data || distance.overflowed) return chosen_by(layer, indices);
    distances.push_back(distance.expr());
  }
  return indices[0] + chosen_by(layer, distances);
}

// The conditions under which a run computes a point.
Expr is_computed(const Run& run) {
  std::vector<Expr> conditions;
  for (const Dim& dim : run.dims) {
    conditions.push_back(dim.coordinate < dim.origin + dim.size);
    if (dim.first.defined()) conditions.push_back(dim.first <= dim.coordinate);
    if (dim.last.defined()) conditions.push_back(dim.coordinate <= dim.last);
  }
  std::ranges::copy(run.guards, std::back_inserter(conditions));
  return conjunction(conditions);
}

// Each dim of the stack starts at 0, and is as long as the longest of those that it stands for.
Run stack_of(const std::vector<Run>& layers, Facts facts) {
  const Expr layer = new_variable("layer");
  Run stack;
  stack.dims.push_back({layer, integer(0), integer(std::ssize(layers))});
  for (size_t d = 0; d < layers[0].dims.size(); ++d) {
    Expr size = integer(0);
    for (const Run& run : layers) size = Facts().simplify(max(size, run.dims[d].size));
    stack.dims.push_back({new_variable("slot"), integer(0), size, layers[0].dims[d].axis});
    facts.bind(stack.dims.back().coordinate, integer(0), size);
  }

  std::vector<std::vector<Expr>> indices(layers[0].indices.size());  // By axis, and then by layer.
  std::vector<Expr> guards;
  for (const Run& run : layers) {
    ExprMap from_zero;
    for (size_t d = 0; d < run.dims.size(); ++d) {
      from_zero.emplace(run.dims[d].coordinate, run.dims[d].origin + stack.dims[d + 1].coordinate);
    }
    for (const Run::Use& use : run.uses) {
      std::vector<Expr> coordinates{integer(std::ssize(guards))};
      for (size_t d = 0; d < run.dims.size(); ++d) coordinates.push_back(use.coordinates[d] - run.dims[d].origin);
      stack.uses.push_back({use.access, std::move(coordinates)});
    }
    Rewriter in_stack = substitution(std::move(from_zero));
    for (size_t axis = 0; axis < indices.size(); ++axis) {
      indices[axis].push_back(facts.simplify(in_stack(run.indices[axis])));
    }
    guards.push_back(facts.simplify(in_stack(is_computed(run))));
  }
  for (const std::vector<Expr>& choices : indices) stack.indices.push_back(index_chosen_by(layer, choices));
  stack.guards = conjuncts(chosen_by(layer, guards));
  return stack;
}

bool have_same_axes(const Run& a, const Run& b) {
  return std::ranges::equal(a.dims, b.dims, {}, &Dim::axis, &Dim::axis);
}

bool have_same_shape(const Run& a, const Run& b) {
  const auto is_as_long = [](const Dim& x, const Dim& y) { return x.size.same_as(y.size); };
  return have_same_axes(a, b) && std::ranges::equal(a.dims, b.dims, is_as_long);
}

std::vector<std::vector<Run>> grouped(const std::vector<Run>& runs, bool (*are_alike)(const Run&, const Run&)) {
  std::vector<std::vector<Run>> groups;
  for (const Run& run : runs) {
    const auto group =
        std::ranges::find_if(groups, [&](const std::vector<Run>& other) { return are_alike(other[0], run); });
    (group == groups.end() ? groups.emplace_back() : *group).push_back(run);
  }
  return groups;
}

}  // namespace

std::vector<Run> stack_runs(const std::vector<Run>& runs, size_t most, const Facts& facts) {
  std::vector<std::vector<Run>> groups = grouped(runs, have_same_shape);
  if (groups.size() > most) groups = grouped(runs, have_same_axes);
  std::vector<Run> stacks;
  for (const std::vector<Run>& group : groups) stacks.push_back(group.size() == 1 ? group[0] : stack_of(group, facts));
  return stacks;
}

}  // namespace taut::detail
