// Where the iterations of parallel loops run.
#pragma once

#include <taut/error.h>

#include <cstdint>
#include <functional>

namespace taut::detail {

using RangeFunction = std::function<void(int64_t begin, int64_t end)>;

// Calls `body` on ranges that cover [begin, end) once, from at most `max_threads` threads, and waits for them.
// The body may start parallel loops of its own.
using ParallelFor = void (*)(int64_t begin, int64_t end, int max_threads, const RangeFunction& body);

// The default: oneTBB's workers.
void parallel_for_on_tbb(int64_t begin, int64_t end, int max_threads, const RangeFunction& body);

// New threads for each outermost loop. The default under ThreadSanitizer, which cannot see into oneTBB.
void parallel_for_on_threads(int64_t begin, int64_t end, int max_threads, const RangeFunction& body);

// Replaces the hook for the whole process, and gives the one before it.
ParallelFor set_parallel_for(ParallelFor hook);

// Runs a loop through the hook, or directly if there is nothing to share.
void parallel_for(int64_t begin, int64_t end, int max_threads, const RangeFunction& body);

// The CPUs that this process may use, capped by the present value of TAUT_NUM_THREADS.
int max_threads_from_environment(Location where);

}  // namespace taut::detail
