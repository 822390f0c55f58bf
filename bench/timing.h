// The clocks that the benchmarks share.
#pragma once

#include <atomic>
#include <cstdint>
#include <ctime>

namespace taut::bench {

// On a busy machine the two CPU clocks are steadier than the wall clock, as they stop while others run.
enum class Clock : uint8_t {
  wall = CLOCK_MONOTONIC,
  process = CLOCK_PROCESS_CPUTIME_ID,
  thread = CLOCK_THREAD_CPUTIME_ID
};

inline double seconds_on(Clock clock) {
  timespec time{};
  clock_gettime(static_cast<clockid_t>(clock), &time);
  return static_cast<double>(time.tv_sec) + (static_cast<double>(time.tv_nsec) * 1e-9);
}

// How long one call of `action` takes.
template <class Action>
double seconds_for(const Action& action, Clock clock = Clock::wall) {
  const double start = seconds_on(clock);
  action();
  std::atomic_signal_fence(std::memory_order_seq_cst);  // The action's stores must not move past the clock.
  return seconds_on(clock) - start;
}

}  // namespace taut::bench
