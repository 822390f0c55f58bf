// The passes that only a program for a GPU needs, in the order that lower.cc runs them.
//
// Until place_buffers, the loops over blocks and threads are like parallel ones, and the other passes need to know no
// more than that they must stay. From then on all threads run all that is outside the loops over threads, and each
// takes its own iteration of those.
#pragma once

#include "lower/program.h"
#include "lower/visit.h"

namespace taut::detail {

// Afterwards each statement that writes memory is inside just one loop over threads, and that inside just one over
// blocks. Both start at 0.
Stmt form_launches(const Stmt& root);

// Replaces each vectorized loop by one Store for all its lanes. LLVM joins the neighbouring accesses again.
Stmt unroll_lanes(const Stmt& root);

// Puts each buffer of a launch in shared or local memory, and refuses what does not fit.
Stmt place_buffers(const Stmt& root, const LoopProgram& program);

// Adds a barrier wherever threads may otherwise meet in one buffer.
Stmt place_barriers(const Stmt& root);

// Writes out the functions of f64 that a CPU takes from its C library.
Stmt expand_double_functions(const Stmt& root);

// Computes indices in i32 where that holds them. The simplifier would widen them again, so this comes last.
Stmt narrow_offsets(const Stmt& root);

// Of a loop over blocks, after the passes.
LaunchShape launch_shape(const For& blocks);

}  // namespace taut::detail
