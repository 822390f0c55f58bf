// Each question starts from the set of elements that one iteration of the outer loops reads. Every loop begins as a
// parameter of isl's, and the inner ones are then projected out:
//
//   for o, i < 8: A(8 * o + i)    is          [o, i] -> { [8o + i] : 0 <= i < 8 }
//                                 and then    [o] -> { [x] : 8o <= x < 8o + 8 }
#include "bound/exact.h"

#include <algorithm>

#include "bound/from_isl.h"

namespace taut::detail {
namespace {

IterationDomain domain_of(const Context& context) {
  IterationDomain domain{.guards = context.guards};
  for (const Loop& loop : context.loops) domain.loops.push_back({loop.variable, loop.extent});
  return domain;
}

// Leaves the parameters that stay the same throughout an iteration of the outer loops, and need no data.
isl::set per_iteration(Solver& solver, isl::set set, const std::vector<Expr>& outer_loops) {
  for (const Expr& parameter : solver.parameters_of(set.space())) {
    const bool stays = !parameter->has_effect && !other_variable(parameter, outer_loops);
    if (!stays) set = set.project_out_param(solver.parameter(parameter));
  }
  return set;
}

Context outer_loops_of(const Access& access, size_t outer) {
  return {.loops = {access.context.loops.begin(), access.context.loops.begin() + static_cast<ptrdiff_t>(outer)}};
}

struct Footprint {
  isl::set elements;  // One dimension per axis asked for.
  bool has_unknowns = false;
};

// The elements that one iteration of the outer loops reads, on some of the axes, with those loops as parameters.
Footprint footprint_of(Solver& solver, std::span<const Access* const> accesses, size_t outer, int first_axis,
                       int axes) {
  const isl::space space = isl::space::unit(solver.context()).add_unnamed_tuple(axes);
  Footprint footprint{isl::set::empty(space)};
  for (const Access* access : accesses) {
    Points points(solver, domain_of(access->context));
    const std::vector<Expr> indices = indices_of(access->read);
    isl::map element = isl::map::universe(space.params().add_unnamed_tuple(0).add_unnamed_tuple(0));
    for (int d = first_axis; d < first_axis + axes; ++d) {
      element = isl::manage(isl_map_flat_range_product(element.release(), points.value(indices[d]).as_map().release()));
    }
    const std::vector<Expr> outer_loops = outer_loops_of(*access, outer).variables_from(0);
    footprint.elements = footprint.elements.unite(per_iteration(solver, points.set().apply(element), outer_loops));
    footprint.has_unknowns |= points.has_unknowns();
  }
  return footprint;
}

// The differences between two indices of one iteration.
isl::set distances_within(const isl::set& indices) {
  return isl::manage(isl_map_from_domain_and_range(indices.copy(), indices.copy())).deltas().project_out_all_params();
}

// From the least index of an iteration to the greatest. An iteration that reads nothing gets an empty interval.
Interval interval_of(Solver& solver, const isl::set& indices, const Context& outer) {
  const isl::set iterations =
      per_iteration(solver, Points(solver, domain_of(outer)).set(), outer.variables_from(0)).params();
  const isl::pw_aff first = isl::manage(isl_set_dim_min(indices.copy(), 0)).coalesce();
  const isl::pw_aff last = isl::manage(isl_set_dim_max(indices.copy(), 0)).coalesce();
  const isl::set reading = first.domain().coalesce();

  const Expr min = expression_of(solver, first.gist(reading));
  const Expr max = expression_of(solver, last.gist(reading));
  if (iterations.is_subset(reading)) return {min, max};
  const Expr reads = condition_of(solver, reading.gist(iterations));
  return {min, make(Op::select, {reads, max, make(Op::sub, {min, integer(1)})})};
}

}  // namespace

Decision decide(const Context& context, const Expr& claim, int64_t operation_limit) {
  return decide(domain_of(context), claim, operation_limit);
}

ExactExtent tightest_interval(std::span<const Access* const> accesses, size_t outer, int axis, int64_t to_beat,
                              int64_t operation_limit) {
  return ask_isl<ExactExtent>(operation_limit, [&](Solver& solver) -> ExactExtent {
    const auto [indices, has_unknowns] = footprint_of(solver, accesses, outer, axis, 1);
    const isl::set distances = distances_within(indices);

    // Most intervals are tight already, and one far pair is much cheaper to find than the farthest.
    const isl::set far = isl::manage(
        isl_set_lower_bound_val(distances.copy(), isl_dim_set, 0, isl::val(solver.context(), to_beat - 1).release()));
    if (!far.is_empty()) return {has_unknowns ? Answer::not_affine : Answer::yes, to_beat};

    const isl::val farthest = distances.dim_max_val(0);
    if (!farthest.is_int()) return {Answer::yes, 0, {integer(0), integer(-1)}};
    return {Answer::yes, to_int64(farthest) + 1, interval_of(solver, indices, outer_loops_of(*accesses[0], outer))};
  });
}

ExactGuard slanted_sides(std::span<const Access* const> accesses, size_t outer, const std::vector<Expr>& indices,
                         int64_t operation_limit) {
  return ask_isl<ExactGuard>(operation_limit, [&](Solver& solver) -> ExactGuard {
    const isl::set elements = footprint_of(solver, accesses, outer, 0, static_cast<int>(indices.size())).elements;
    // A convex set around the elements. Those of its sides that bound one axis alone are the box's own.
    const isl::basic_set hull =
        isl::manage(isl_basic_set_remove_redundancies(isl_set_simple_hull(isl_set_remove_divs(elements.copy()))));
    std::vector<Expr> sides = conditions_of(solver, hull, indices);
    std::erase_if(sides, [&](const Expr& side) {
      return std::ranges::count_if(indices, [&](const Expr& index) { return uses(side, index); }) < 2;
    });
    return {Answer::yes, std::move(sides)};
  });
}

ExactPoints points_read(const Run& run, size_t outer, const Facts& facts, int64_t operation_limit) {
  std::vector<Expr> kept = outer_loops_of(*run.uses[0].access, outer).variables_from(0);
  for (const Dim& dim : run.dims) kept.push_back(dim.coordinate);

  ExactPoints all{Answer::yes};
  for (const Run::Use& use : run.uses) {
    IterationDomain domain = domain_of(use.access->context);
    std::erase_if(domain.guards, [&](const Expr& guard) { return guard->has_effect || facts.is_assumed(guard); });
    for (size_t d = 0; d < run.dims.size(); ++d) domain.guards.push_back(run.dims[d].coordinate == use.coordinates[d]);

    const auto own = ask_isl<ExactPoints>(operation_limit, [&](Solver& solver) -> ExactPoints {
      return {Answer::yes,
              alternatives_of(solver, per_iteration(solver, Points(solver, domain).set(), kept).coalesce())};
    });
    if (own.answer != Answer::yes) return {own.answer};
    std::ranges::copy(own.alternatives, std::back_inserter(all.alternatives));
  }
  return all;
}

}  // namespace taut::detail
