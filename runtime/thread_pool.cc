// A thread pool for a guest in someone else's process.
//
// The caller of a parallel loop opens it to helpers, and starts on its iterations at once. Idle workers join in. When
// every iteration is taken, the caller closes the loop and waits for those who joined:
//
//   caller:   open | 0..4 | 4..7 | 7..9 | ... | close | wait
//   worker:        wake | join | 16..20 | 20..23 | ... | leave
//
// Nothing is ever queued for a worker, so a loop ends even if none comes, or none can be started. A caller that waits
// helps only with loops nested in its own, so it never enters the host's code a second time. The child of a fork
// abandons the pool and makes another, so the pool needs no NoFork.
//
// oneTBB and OpenMP are not used, because each ends the process if a thread cannot be made, and can hang after a fork.
#include "runtime/thread_pool.h"

#include <pthread.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <memory>
#include <new>
#include <utility>

#include "runtime/fork.h"
#include "runtime/iterations.h"
#include "runtime/threads.h"
#include "runtime/waiter.h"

namespace taut::detail {
namespace {

// A parallel loop in progress. Loops are reused and never freed, so a helper may look at one that has just ended.
struct Loop {
  std::atomic<bool> is_in_use = false;
  std::atomic<int> helpers = 0;  // While it is not 0, the loop cannot end and the fields below stay as they are.
  const RangeFunction* body = nullptr;
  int max_threads = 0;
  int wanted_helpers = 0;
  Loop* outer = nullptr;  // The loop whose body started this one.
  Waiter caller;
  Iterations iterations;

  bool is_inside(const Loop& other) const { return outer != nullptr && (outer == &other || outer->is_inside(other)); }
};

thread_local Loop* running_loop = nullptr;

// Says whether this thread got any iterations. The caller is thread 0.
bool work_on(Loop& loop, int thread) {
  Loop* const previous = std::exchange(running_loop, &loop);
  const bool got_any = loop.iterations.run(thread, *loop.body);
  running_loop = previous;
  return got_any;
}

// The loop whose waiting caller may help with a new one. It may not if that would exceed the new loop's threads, or if
// the new loop is part of a build, for which the stack of a kernel's caller may be too small.
Loop* outer_loop(int max_threads) {
  const bool may_help = running_loop != nullptr && running_loop->max_threads <= max_threads && !NoFork::is_active();
  return may_help ? running_loop : nullptr;
}

class ThreadPool {
 public:
  void run(int64_t begin, int64_t end, int max_threads, const RangeFunction& body) {
    const auto claim = [](Loop& loop) { return !loop.is_in_use && !loop.is_in_use.exchange(true); };
    Loop* const loop = std::find_if(loops_.begin(), loops_.end(), claim);
    if (loop == loops_.end()) return body(begin, end);  // So many loops are open that the workers have enough to do.

    loop->body = &body;
    loop->max_threads = std::min(max_threads, most_threads);
    loop->wanted_helpers = static_cast<int>(std::min<int64_t>(end - begin, loop->max_threads)) - 1;
    loop->outer = outer_loop(max_threads);
    loop->iterations.divide(begin, end, loop->wanted_helpers + 1);

    open(*loop);
    work_on(*loop, 0);
    open_loops_ &= ~bit_of(*loop);
    wait_for_helpers(*loop);
    loop->is_in_use.store(false, std::memory_order_release);
  }

 private:
  using Clock = Waiter::Clock;
  using LoopSet = uint32_t;  // A bit for each of `loops_`.
  static constexpr int most_threads = 1'024;

  struct alignas(cache_line_bytes) Worker {
    std::atomic<bool> is_started = false;
    std::atomic<const Loop*> helping = nullptr;
    Waiter waiter;
    ThreadPool* pool = nullptr;
  };

  LoopSet bit_of(const Loop& loop) const { return LoopSet{1} << (&loop - loops_.data()); }
  int thread_number(const Worker& worker) const { return static_cast<int>(&worker - workers_.data()) + 1; }

  void open(Loop& loop) {
    open_loops_ |= bit_of(loop);
    ++openings_;
    for (Loop* outer = loop.outer; outer != nullptr; outer = outer->outer) outer->caller.wake();
    recruit_for(loop);
  }

  // Wakes or starts workers, until enough are helping or about to. Each costs a system call, so a thread rouses at most
  // two, and those rouse the next.
  void recruit_for(const Loop& loop) {
    int coming = 0, roused = 0;
    for (int i = 0; i < loop.max_threads - 1 && coming < loop.wanted_helpers && roused < 2; ++i) {
      Worker& worker = workers_[i];
      if (const Loop* task = worker.helping; task != nullptr && task != &loop) continue;
      ++coming;
      if (worker.is_started ? worker.waiter.wake() : start(worker)) ++roused;
    }
  }

  // If the system has no thread to give, loops run on fewer, and the pool asks again a second later.
  bool start(Worker& worker) {
    if (Clock::now() < no_starts_until_.load() || worker.is_started.exchange(true)) return false;
    worker.pool = this;
    const auto serve = [](void* started) -> void* {
      Worker& self = *static_cast<Worker*>(started);
      self.pool->serve(self);
    };
    if (start_worker_thread(serve, &worker)) return true;
    no_starts_until_ = Clock::now() + std::chrono::seconds(1);
    worker.is_started = false;
    return false;
  }

  // Calls `help` on each open loop, which cannot end meanwhile. Says whether any of those calls got iterations.
  template <class Help>
  bool visit_open_loops(const Help& help) {
    bool got_any = false;
    for (LoopSet unvisited = open_loops_; unvisited != 0; unvisited &= unvisited - 1) {
      Loop& loop = loops_[std::countr_zero(unvisited)];
      // The caller closes and then counts, and a helper is counted and then looks. So one always sees the other.
      ++loop.helpers;
      if ((open_loops_ & bit_of(loop)) != 0 && help(loop)) got_any = true;
      if (--loop.helpers == 0) loop.caller.wake();
    }
    return got_any;
  }

  // The life of a worker.
  [[noreturn]] void serve(Worker& worker) {
    bool was_roused = true;
    const auto help = [&](Loop& loop) {
      if (thread_number(worker) >= loop.max_threads) return false;
      worker.helping = &loop;
      if (was_roused) recruit_for(loop);
      const bool got_any = work_on(loop, thread_number(worker));
      worker.helping = nullptr;
      return got_any;
    };
    for (Clock::time_point idle_since;;) {
      const uint64_t seen = openings_;
      if (visit_open_loops(help) || was_roused) idle_since = Clock::now();
      was_roused = worker.waiter.wait(idle_since, [&] { return openings_ != seen; });
    }
  }

  void wait_for_helpers(Loop& own) {
    if (own.helpers == 0) return;
    const auto help = [&](Loop& loop) { return loop.is_inside(own) && work_on(loop, loop.wanted_helpers); };
    for (Clock::time_point idle_since = Clock::now(); own.helpers != 0;) {
      const uint64_t seen = openings_;
      if (visit_open_loops(help)) idle_since = Clock::now();
      own.caller.wait(idle_since, [&] { return own.helpers == 0 || openings_ != seen; });
    }
  }

  std::atomic<LoopSet> open_loops_ = 0;
  std::atomic<uint64_t> openings_ = 0;  // How many loops were ever opened. Idle threads watch it.
  std::atomic<Clock::time_point> no_starts_until_;
  std::array<Loop, 8 * sizeof(LoopSet)> loops_;
  std::array<Worker, most_threads - 1> workers_;
};

// Never destroyed: its workers never end, and a kernel may be called from the destructor of a static object.
std::atomic<ThreadPool*> the_pool = nullptr;

[[gnu::constructor]] void abandon_pool_at_forks() {
  pthread_atfork(nullptr, nullptr, [] { the_pool = nullptr; });
}

// Null if there is no memory for one.
ThreadPool* find_or_make_pool() {
  ThreadPool* present = the_pool;
  if (present != nullptr) return present;
  std::unique_ptr<ThreadPool> fresh(new (std::nothrow) ThreadPool());  // Threads may race to run the first loop.
  return the_pool.compare_exchange_strong(present, fresh.get()) ? fresh.release() : present;
}

}  // namespace

void run_on_pool(int64_t begin, int64_t end, int max_threads, const RangeFunction& body) {
  ThreadPool* pool = find_or_make_pool();
  if (pool == nullptr) return body(begin, end);
  pool->run(begin, end, max_threads, body);
}

}  // namespace taut::detail
