// Where the iterations of parallel loops run.
#pragma once

#include <taut/error.h>

#include <cstdint>
#include <functional>

namespace taut::detail {

using RangeFunction = std::function<void(int64_t begin, int64_t end)>;

// Calls `body` on ranges that cover [begin, end) once, and waits for them: through the host's hook if there is one, and
// otherwise on at most `max_threads` threads, of which the caller's is one.
//
// On whichever thread, the body has the default floating-point settings and shares the caller's NoFork. A loop inside
// a NoFork never goes to the hook. The body may start parallel loops of its own. If it throws, ranges that have not
// begun are skipped, and the first exception is thrown again here.
void parallel_for(int64_t begin, int64_t end, int max_threads, RangeFunction body);

// The CPUs that this process may use, capped by the present value of TAUT_NUM_THREADS.
int max_threads_from_environment(Location where);
// How many of them a kernel gets that asks for this many, or with 0 for all.
[[gnu::visibility("default")]] int threads_granted(int threads, Location where);

}  // namespace taut::detail
