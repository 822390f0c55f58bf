// The questions about regions that isl answers exactly, where interval arithmetic is loose.
//
//   for i in 0..4: ... A(i + 3 - min(i, 3))     intervals say that A(0..6) is read; isl finds that it is only A(3)
//
// te/arith/exact.h says what counts as an unknown, and what happens at `operation_limit`.
#pragma once

#include <span>
#include <vector>

#include "bound/plan.h"
#include "te/arith/exact.h"

namespace taut::detail {

// Whether `claim` holds at every point of the context, for all sizes. `no` rests on no unknown.
Decision decide(const Context& context, const Expr& claim, int64_t operation_limit);

struct ExactExtent {
  Answer answer;           // `yes` if the fields below are set.
  int64_t size = 0;        // The longest interval that any one iteration reads, or `to_beat` if that is less.
  Interval interval = {};  // That of each iteration, over the outer loops, if size < `to_beat`. May be empty.
};

// The tightest interval of one axis that the accesses read, per iteration of their first `outer` loops.
ExactExtent tightest_interval(std::span<const Access* const> accesses, size_t outer, int axis, int64_t to_beat,
                              int64_t operation_limit);

struct ExactGuard {
  Answer answer;
  std::vector<Expr> conditions = {};
};

// Affine conditions, each relating two or more of `indices` (one variable per axis), that hold of every element
// read in an iteration of the first `outer` loops: the slanted sides of a footprint that is no box.
ExactGuard slanted_sides(std::span<const Access* const> accesses, size_t outer, const std::vector<Expr>& indices,
                         int64_t operation_limit);

struct ExactPoints {
  Answer answer;
  std::vector<std::vector<Expr>> alternatives = {};  // A point is read if it meets all the conditions of one.
};

// The points of a run that its uses read, over its coordinates and the first `outer` loops. `facts` hold there.
ExactPoints points_read(const Run& run, size_t outer, const Facts& facts, int64_t operation_limit);

}  // namespace taut::detail
