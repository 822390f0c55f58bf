// Taut's own threads.
#pragma once

#include <cstdint>

#include "runtime/parallel.h"

namespace taut::detail {

// Calls `body`, which must not throw, on ranges that cover [begin, end) once, and waits for them. The calling thread
// takes part, with as many of the pool's first `max_threads - 1` workers as are free or can be started.
void run_on_pool(int64_t begin, int64_t end, int max_threads, const RangeFunction& body);

}  // namespace taut::detail
