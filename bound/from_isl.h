// From isl's answers back to expressions. Each throws TooLarge if the result would not be worth evaluating.
#pragma once

#include <span>
#include <vector>

#include "te/arith/to_isl.h"

namespace taut::detail {

// The constraints of a convex set. `dimensions` has one variable per dimension of the set.
std::vector<Expr> conditions_of(const Solver& solver, const isl::basic_set& set, std::span<const Expr> dimensions = {});

// The conditions of each convex part of a set of parameters.
std::vector<std::vector<Expr>> alternatives_of(const Solver& solver, const isl::set& set);

// The condition that the parameters lie in a set.
Expr condition_of(const Solver& solver, const isl::set& set);

// A function that is affine piece by piece, as a chain of selects. Outside its domain the result has some value too.
Expr expression_of(const Solver& solver, const isl::pw_aff& function);

}  // namespace taut::detail
