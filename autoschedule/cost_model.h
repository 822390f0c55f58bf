// The time that a stage takes with its loops in some nesting, in cycles of a typical core. It has two parts.
//
//   Instructions   The body is priced as codegen/access.cc and lower/bundles.h will emit it. For eight lanes, a load is
//                  one instruction if they are neighbours, a few shuffles if they are near, and eight loads otherwise.
//   Memory         Each loop touches a region of each tensor. A cache keeps those of the outermost loop whose regions
//                  fit in it together, and all that the loops further out touch must be moved into it again.
//
// It only has to rank the candidates for one stage. A wrong figure costs speed, and never a result.
#pragma once

#include <cmath>

#include "autoschedule/nesting.h"

namespace taut::detail {

// In a body of this many operations they wait for one another, unless several vectors go through it side by side.
inline constexpr double long_chain = 16;

double instruction_cycles(const Workload& work, const Nesting& nesting, const Target& target);
double memory_cycles(const Workload& work, const Nesting& nesting, const Target& target);
// Both at once, which is little more than the larger.
inline double overlapped(double a, double b) { return std::cbrt((a * a * a) + (b * b * b)); }

}  // namespace taut::detail
