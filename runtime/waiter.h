// Waiting for another thread, briefly awake and then asleep.
#pragma once

#include <sched.h>
#include <semaphore.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <chrono>

namespace taut::detail {

// Waking a thread takes longer than a short parallel loop does, and such loops tend to come in runs. So a thread that
// has nothing to do first spins, then offers its CPU to others, and only then sleeps. One thread waits at a time.
class Waiter {
 public:
  using Clock = std::chrono::steady_clock;

  Waiter() { sem_init(&alarm_, /*pshared=*/0, /*value=*/0); }
  Waiter(const Waiter&) = delete;
  Waiter& operator=(const Waiter&) = delete;
  ~Waiter() { sem_destroy(&alarm_); }

  // Returns once `is_ready` holds, and says whether it slept. Whoever makes it hold must then call `wake`.
  template <class Condition>
  bool wait(Clock::time_point idle_since, const Condition& is_ready) {
    bool has_slept = false;
    while (!is_ready()) {
      const Clock::duration idle = Clock::now() - idle_since;
      if (idle < spin_time) {
        pause_cpu();
      } else if (idle < awake_time) {
        sched_yield();
      } else {
        sleep_unless(is_ready);
        has_slept = true;
      }
    }
    return has_slept;
  }

  // Says whether the thread was asleep.
  bool wake() {
    if (!is_asleep_ || !is_asleep_.exchange(false)) return false;
    sem_post(&alarm_);
    return true;
  }

 private:
  static constexpr std::chrono::microseconds spin_time{10}, awake_time{200};

  static void pause_cpu() {
#ifdef __x86_64__
    __builtin_ia32_pause();
#else
    asm volatile("yield");
#endif
  }

  // The flag is raised before the last look, so either that look sees the change or `wake` sees the flag. If `wake` has
  // lowered the flag, its post is on the way and must be consumed.
  template <class Condition>
  void sleep_unless(const Condition& is_ready) {
    is_asleep_ = true;
    if (is_ready() && is_asleep_.exchange(false)) return;
    TEMP_FAILURE_RETRY(sem_wait(&alarm_));
  }

  std::atomic<bool> is_asleep_ = false;
  sem_t alarm_;
};

}  // namespace taut::detail
