#include "bound/exact.h"

#include <algorithm>

#include "bound/exact_points.h"
#include "runtime/limits.h"

namespace taut::detail {
namespace {

template <class Result, class Question>
Result ask(int64_t operation_limit, const Question& question) {
  Solver solver(operation_limit);
  try {
    Result result = question(solver);
    // A few of isl's functions carry on after an error.
    if (isl_ctx_last_error(solver.context().get()) == isl_error_none) return result;
  } catch (const isl::exception&) {  // NOLINT(bugprone-empty-catch): past the limit, isl fails in many ways.
  } catch (const TooLarge&) {        // NOLINT(bugprone-empty-catch)
  }
  return {Answer::out_of_operations};
}

isl::set with_sizes_up_to(int64_t most, isl::set set, const Solver& solver, Points& points) {
  for (const Expr& size : solver.parameters_of(set.space())) {
    if (is_size(size)) set = set.intersect(points.violating(size > most));
  }
  return set;
}

// The loops and sizes at one of the points.
std::vector<std::pair<Expr, int64_t>> sample(const Solver& solver, const isl::set& points, const Context& context) {
  const isl::point point = points.sample_point();
  const std::vector<Expr> loops = context.variables_from(0);
  const std::vector<Expr> parameters = solver.parameters_of(point.space());
  std::vector<std::pair<Expr, int64_t>> values;
  for (int p = 0; const Expr& parameter : parameters) {
    const isl::val value = isl::manage(isl_point_get_coordinate_val(point.get(), isl_dim_param, p++));
    if (contains(loops, parameter) || is_size(parameter)) values.emplace_back(parameter, to_int64(value));
  }
  return values;
}

// Whether plain arithmetic bears out a counterexample that isl found with unknowns in play.
bool is_confirmed(const std::vector<std::pair<Expr, int64_t>>& values, const Context& context, const Expr& claim) {
  ExprMap constants;
  for (const auto& [variable, value] : values) constants.emplace(variable, integer(value));
  Rewriter evaluate = substitution(std::move(constants));
  const auto runs = [&](const Loop& loop) { return is_true(evaluate(make(Op::lt, {loop.variable, loop.extent}))); };
  const auto holds = [&](const Expr& guard) { return is_true(evaluate(guard)); };
  return std::ranges::all_of(context.loops, runs) && std::ranges::all_of(context.guards, holds) &&
         is_false(evaluate(claim));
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

Footprint footprint_of(Solver& solver, std::span<const Access* const> accesses, size_t outer, int first_axis,
                       int axes) {
  const isl::space space = isl::space::unit(solver.context()).add_unnamed_tuple(axes);
  Footprint footprint{isl::set::empty(space)};
  for (const Access* access : accesses) {
    Points points(solver, access->context);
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

// An iteration that reads nothing gets an empty interval.
Interval interval_of(Solver& solver, const isl::set& indices, const Context& outer) {
  const isl::set iterations = per_iteration(solver, Points(solver, outer).set(), outer.variables_from(0)).params();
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
  return ask<Decision>(operation_limit, [&](Solver& solver) -> Decision {
    Points points(solver, context);
    Answer answer = Answer::yes;
    for (const Expr& part : conjuncts(claim)) {
      isl::set violations = points.violating(part);
      if (violations.is_empty()) continue;
      // Only now, because such large numbers slow isl down.
      violations = with_sizes_up_to(max_size_var, violations, solver, points);
      if (violations.is_empty()) continue;
      if (!points.has_unknowns()) return {Answer::no, sample(solver, violations, context)};
      answer = Answer::not_affine;
      violations = with_sizes_up_to(1024, violations, solver, points);  // So that no product of them overflows.
      if (violations.is_empty()) continue;
      auto values = sample(solver, violations, context);
      if (is_confirmed(values, context, part)) return {Answer::no, std::move(values)};
    }
    return {answer};
  });
}

ExactExtent tightest_interval(std::span<const Access* const> accesses, size_t outer, int axis, int64_t to_beat,
                              int64_t operation_limit) {
  return ask<ExactExtent>(operation_limit, [&](Solver& solver) -> ExactExtent {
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
  return ask<ExactGuard>(operation_limit, [&](Solver& solver) -> ExactGuard {
    const isl::set elements = footprint_of(solver, accesses, outer, 0, static_cast<int>(indices.size())).elements;
    const isl::basic_set hull =
        isl::manage(isl_basic_set_remove_redundancies(isl_set_simple_hull(isl_set_remove_divs(elements.copy()))));
    std::vector<Expr> sides = conditions_of(solver, hull, indices);
    std::erase_if(sides, [&](const Expr& side) {
      return std::ranges::count_if(indices, [&](const Expr& index) { return uses(side, index); }) < 2;
    });
    return {Answer::yes, std::move(sides)};
  });
}

}  // namespace taut::detail
