// The passes over the loop IR, in the order that lower.cc runs them. None changes what a program computes.
//
// Their order matters in four places:
//
// - Up to partition_loops, guards are Ifs round whole loop bodies, and unrolled loops are still loops. A pass that adds
//   a guard or moves a loop's bounds goes before trim_loops, so that it gets a steady state.
// - After unroll_loops and the simplifier, each statement is as it will be emitted, and offsets are in normal form.
// - After mask_lanes, a vectorized loop has no If. A pass that comes later must keep that so.
// - check_accesses must see every access, so no later pass may add one.
#pragma once

#include <taut/target.h>

#include "lower/visit.h"

namespace taut::detail {

// Gives each Produce at root its operations and bytes. It comes first, while each loop has its full extent.
Stmt measure_work(const Stmt& root);

// Splits vectorized loops of more than `max_lanes` iterations.
Stmt limit_lanes(const Stmt& root);

// Moves each nest that streams a run of elements, so that its vectors start at cache lines.
Stmt peel_streams(const Stmt& root);

// Gives each number that the bounds of a loop read from memory a variable, and checks the indices that follow
// from them before the loop.
Stmt name_data_bounds(const Stmt& root);

// Narrows each loop to the iterations in which its body can do anything.
Stmt trim_loops(const Stmt& root);

// Simplifies each expression with what is known where it stands, and removes loops of at most one iteration.
Stmt simplify_statement(const Stmt& root, const Facts& facts);

// Separates the iterations of a loop in which all guards hold from the rest, so that they run without guards.
Stmt partition_loops(const Stmt& root);

// Cuts an innermost loop into runs where a quotient of its variable changes, so that no element needs a division.
Stmt cut_at_wraps(const Stmt& root);

// Replaces each unrolled loop by one copy of its body per iteration. Extents are constant by now.
Stmt unroll_loops(const Stmt& root);

// Turns a wide choice among reads, such as a concatenation, into branches or loops, where it is the same for all lanes.
Stmt branch_on_selects(const Stmt& root);

// Drops each prefetch that is less than a cache line from an earlier one in its block.
Stmt merge_prefetches(const Stmt& root, const Target& target);

// Turns each If inside a vectorized loop into guards of the effects under it.
Stmt mask_lanes(const Stmt& root);

// Brings the narrow integer products of a sum together in one Store, in the groups that the target's dot products take.
Stmt group_products(const Stmt& root, const Target& target);

// Drops the guards of loads that cannot leave their buffers, where they would only cost time.
Stmt unmask_safe_loads(const Stmt& root);

// Checks that each access is inside its buffer, and that each element that is read has been written.
Stmt check_accesses(const Stmt& root);

// Reorders each long chain of selects so that few of its values are live at a time.
Stmt flatten_select_chains(const Stmt& root);

// Joins consecutive vector loops whose strided accesses lie side by side into one Store, where they form bundles.
Stmt fuse_bundles(const Stmt& root);

// Computes the mean of two 8- or 16-bit integers in their own type.
Stmt narrow_means(const Stmt& root);

// Computes vectors of indices in i32 where that holds them. The simplifier would widen them again, so this comes last.
Stmt narrow_lanes(const Stmt& root);

}  // namespace taut::detail
