#include "runtime/parallel.h"

#include <fmt/format.h>
#include <tbb/blocked_range.h>
#include <tbb/parallel_for.h>
#include <tbb/task_arena.h>

#include <algorithm>
#include <atomic>
#include <charconv>
#include <cstdlib>
#include <map>
#include <mutex>
#include <string_view>
#include <thread>
#include <vector>

#include "runtime/refuse.h"

namespace taut::detail {
namespace {

#ifdef TAUT_PLAIN_THREADS
std::atomic<ParallelFor> current_hook = parallel_for_on_threads;
#else
std::atomic<ParallelFor> current_hook = parallel_for_on_tbb;
#endif

tbb::task_arena& arena_of(int threads) {
  // Never destroyed, since a kernel may be called from the destructor of a static object.
  static auto& arenas = *new std::map<int, tbb::task_arena>;
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  return arenas.try_emplace(threads, threads).first->second;
}

}  // namespace

void parallel_for_on_tbb(int64_t begin, int64_t end, int max_threads, const RangeFunction& body) {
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

void parallel_for_on_threads(int64_t begin, int64_t end, int max_threads, const RangeFunction& body) {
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

ParallelFor set_parallel_for(ParallelFor hook) { return current_hook.exchange(hook); }

void parallel_for(int64_t begin, int64_t end, int max_threads, const RangeFunction& body) {
  if (end <= begin) return;
  if (max_threads == 1 || begin + 1 == end) return body(begin, end);
  current_hook.load()(begin, end, max_threads, body);
}

int max_threads_from_environment(Location where) {
  const int available = tbb::info::default_concurrency();
  const char* variable = std::getenv("TAUT_NUM_THREADS");
  const std::string_view text = variable != nullptr ? variable : "";
  if (text.empty()) return available;
  int cap = 0;
  const auto [rest, error] = std::from_chars(text.begin(), text.end(), cap);
  if (error != std::errc{} || rest != text.end() || cap < 1) {
    refuse(where, {.cause = fmt::format("TAUT_NUM_THREADS is \"{}\", which is not a number of threads", text),
                   .hint = "set it to a positive integer, or unset it to use every CPU"});
  }
  return std::min(cap, available);
}

}  // namespace taut::detail
