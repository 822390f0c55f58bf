// Fits one dimension of a run round the values that some accesses give its coordinate.
#pragma once

#include <optional>
#include <vector>

#include "bound/layouts.h"
#include "bound/plan.h"

namespace taut::detail {

// `values` has one per access. The result's size may be negative where nothing is read. Null if the values have no
// bound. `outer` is the number of loops around the stage, and `facts` what is known there.
std::optional<Dim> fit_dim(Accesses accesses, const std::vector<Expr>& values, size_t outer, const Facts& facts);

// The same for each coordinate of a layout.
std::optional<std::vector<Dim>> fit_dims(Accesses accesses, const Layout& layout, size_t outer, const Facts& facts);

// The same for one axis of the tensor, which always has a bound.
Dim fit_axis(Accesses accesses, int axis, size_t outer, const Facts& facts);

// A constant beats a symbolic size, unless it is so large that it may come from the limit on sizes. Of two symbolic
// ones, `a` must be provably the smaller.
bool is_smaller(const Expr& a, const Expr& b, const Facts& facts);

}  // namespace taut::detail
