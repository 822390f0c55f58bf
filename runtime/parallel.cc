#include "runtime/parallel.h"

#include <sched.h>
#include <taut/runtime.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <map>
#include <mutex>
#include <string_view>
#include <thread>
#include <vector>

#include "runtime/refuse.h"

#ifdef TAUT_USE_TBB
#include <tbb/blocked_range.h>
#include <tbb/parallel_for.h>
#include <tbb/task_arena.h>
#endif

namespace taut::detail {
namespace {

#ifdef TAUT_USE_TBB

int available_cpus() { return tbb::info::default_concurrency(); }

tbb::task_arena& arena_of(int threads) {
  // Never destroyed, since a kernel may be called from the destructor of a static object.
  static auto& arenas = *new std::map<int, tbb::task_arena>;
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  return arenas.try_emplace(threads, threads).first->second;
}

void run_on_own_threads(int64_t begin, int64_t end, int max_threads, const RangeFunction& body) {
  const auto run = [&] {
    // Isolated, so that a host that cancels tasks of its own cannot make a kernel skip iterations.
    tbb::task_group_context context(tbb::task_group_context::isolated);
    using Range = tbb::blocked_range<int64_t>;
    tbb::parallel_for(Range(begin, end), [&](const Range& range) { body(range.begin(), range.end()); }, context);
  };
  if (tbb::this_task_arena::max_concurrency() <= max_threads) {
    run();
  } else {
    arena_of(max_threads).execute(run);
  }
}

#else

int available_cpus() {
  cpu_set_t cpus;
  // The call fails only where there are more CPUs than the set can hold.
  return sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? CPU_COUNT(&cpus) : CPU_SETSIZE;
}

// New threads for each outermost loop.
void run_on_own_threads(int64_t begin, int64_t end, int max_threads, const RangeFunction& body) {
  thread_local bool is_worker = false;
  if (is_worker) return body(begin, end);
  const int64_t share = (end - begin - 1) / max_threads + 1;
  std::vector<std::jthread> workers;
  for (int64_t first = begin; first < end; first += share) {
    workers.emplace_back([&, first] {
      is_worker = true;
      body(first, std::min(first + share, end));
    });
  }
}

#endif

struct Hook {
  TautParallelFor function = nullptr;
  void* host = nullptr;
};
std::mutex hook_mutex;
Hook hook;

Hook current_hook() {
  const std::scoped_lock lock(hook_mutex);
  return hook;
}

}  // namespace

void parallel_for(int64_t begin, int64_t end, int max_threads, RangeFunction body) {
  if (end <= begin) return;
  if (begin + 1 == end) return body(begin, end);
  if (const auto [function, host] = current_hook(); function != nullptr) {
    const TautLoopBody run = [](void* closure, int64_t first, int64_t last) {
      (*static_cast<RangeFunction*>(closure))(first, last);
    };
    return function(host, begin, end, run, &body);
  }
  if (max_threads == 1) return body(begin, end);
  run_on_own_threads(begin, end, max_threads, body);
}

int max_threads_from_environment(Location where) {
  const int available = available_cpus();
  const char* variable = std::getenv("TAUT_NUM_THREADS");
  const std::string_view text = variable != nullptr ? variable : "";
  if (text.empty()) return available;
  int cap = 0;
  const auto [rest, error] = std::from_chars(text.begin(), text.end(), cap);
  if (error != std::errc{} || rest != text.end() || cap < 1) {
    refuse(where, {.cause = "TAUT_NUM_THREADS is \"" + std::string(text) + "\", which is not a number of threads",
                   .hint = "set it to a positive integer, or unset it to use every CPU"});
  }
  return std::min(cap, available);
}

}  // namespace taut::detail

void taut_set_parallel_for(TautParallelFor hook, void* host) {
  const std::scoped_lock lock(taut::detail::hook_mutex);
  taut::detail::hook = {.function = hook, .host = host};
}
