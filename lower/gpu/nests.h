// The nests that a GPU runs in a way of its own.
#pragma once

#include <optional>

#include "lower/statements.h"

namespace taut::detail {

// A reduction of which a loop is given to threads.
Stmt lower_across_threads(const Nest& nest, const StatementBuilder& builder);

Stmt lower_on_tensor_cores(const Nest& nest, const StatementBuilder& builder);

// None unless all the rings are shared memory that the threads of a block fill from outside the loop.
std::optional<Stmt> fill_rings_asynchronously(const RingLoop& loop);

// Gives each iteration of plain nested loops, none of which depends on another, a thread.
Stmt spread_over_gpu(const Stmt& loops);

// The position of the outermost loop across which threads keep states: it reduces, or is one of threads or lanes.
size_t first_loop_with_states(const Nest& nest);

}  // namespace taut::detail
