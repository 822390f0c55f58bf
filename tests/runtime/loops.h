// Ways to get a test's code onto many threads.
#pragma once

#include <cstdint>
#include <functional>
#include <latch>
#include <thread>
#include <vector>

#include "runtime/parallel.h"

namespace taut::test {

inline void for_each_index(int64_t begin, int64_t end, int threads, const std::function<void(int64_t)>& body) {
  detail::parallel_for(begin, end, threads, [&](int64_t first, int64_t last) {
    for (int64_t i = first; i < last; ++i) body(i);
  });
}

// Runs `body` once on each thread of a parallel loop. It hangs unless they all come.
inline void on_each_of(int threads, const std::function<void()>& body) {
  std::latch everyone(threads);
  for_each_index(0, threads, threads, [&](int64_t /*i*/) {
    everyone.arrive_and_wait();
    body();
  });
}

// Runs `body` on new threads, each with its number, and waits for them.
inline void on_host_threads(int count, const std::function<void(int)>& body) {
  std::vector<std::jthread> threads;
  for (int host = 0; host < count; ++host) threads.emplace_back(body, host);
}

}  // namespace taut::test
