#include "te/arith/exact.h"

#include <algorithm>

#include "runtime/limits.h"
#include "te/arith/to_isl.h"
#include "te/expr/walk.h"

namespace taut::detail {
namespace {

// A counterexample is tried with sizes up to this, so that no product of them overflows.
constexpr int64_t largest_tried_size = 1024;

isl::set with_sizes_up_to(int64_t most, isl::set set, const Solver& solver, Points& points) {
  for (const Expr& size : solver.parameters_of(set.space())) {
    if (is_size(size)) set = set.intersect(points.violating(size > most));
  }
  return set;
}

// The loops and sizes at one of the points.
std::vector<std::pair<Expr, int64_t>> sample_of(const Solver& solver, const isl::set& points,
                                                const IterationDomain& domain) {
  const isl::point point = points.sample_point();
  const std::vector<Expr> loops = domain.variables();
  const std::vector<Expr> parameters = solver.parameters_of(point.space());
  std::vector<std::pair<Expr, int64_t>> values;
  for (int p = 0; const Expr& parameter : parameters) {
    const isl::val value = isl::manage(isl_point_get_coordinate_val(point.get(), isl_dim_param, p++));
    if (contains(loops, parameter) || is_size(parameter)) values.emplace_back(parameter, to_int64(value));
  }
  return values;
}

// Whether a point lies in the domain and violates the claim, by plain arithmetic. It is a constant unless data has a
// say.
Expr violates(const std::vector<std::pair<Expr, int64_t>>& point, const IterationDomain& domain, const Expr& claim) {
  ExprMap constants;
  for (const auto& [variable, value] : point) constants.emplace(variable, integer(value));
  std::vector<Expr> conditions = domain.guards;
  for (const auto& loop : domain.loops) conditions.push_back(make(Op::lt, {loop.variable, loop.extent}));
  conditions.push_back(make(Op::logical_not, {claim}));
  return conjunction(substitution(std::move(constants))(conditions));
}

}  // namespace

std::vector<Expr> IterationDomain::variables() const {
  std::vector<Expr> all;
  for (const Dimension& loop : loops) all.push_back(loop.variable);
  return all;
}

// A claim holds if the set of points that violate it is empty.
Decision decide(const IterationDomain& domain, const Expr& claim, int64_t operation_limit) {
  return ask_isl<Decision>(operation_limit, [&](Solver& solver) -> Decision {
    Points points(solver, domain);
    Answer answer = Answer::yes;
    for (const Expr& part : conjuncts(claim)) {
      isl::set violations = points.violating(part);
      if (violations.is_empty()) continue;
      // Sizes are bounded only now, because such large numbers slow isl down.
      violations = with_sizes_up_to(max_size_var, violations, solver, points);
      if (violations.is_empty()) continue;
      answer = Answer::not_affine;
      if (!points.has_unknowns()) {
        // isl 0.25 can add points to a set when it coalesces it. That spoils no proof, but may give a false example.
        auto values = sample_of(solver, violations, domain);
        if (!is_false(violates(values, domain, part))) return {Answer::no, std::move(values)};
        continue;
      }

      // isl may have given an unknown a value that it cannot have, as in n * m = 5 with n = m = 2.
      violations = with_sizes_up_to(largest_tried_size, violations, solver, points);
      if (violations.is_empty()) continue;
      auto values = sample_of(solver, violations, domain);
      if (is_true(violates(values, domain, part))) return {Answer::no, std::move(values)};
    }
    return {answer};
  });
}

}  // namespace taut::detail
