// Parallel loops: which iterations run, and on which threads.
#include "runtime/parallel.h"

#include <pthread.h>
#include <sched.h>
#include <sys/resource.h>

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <mutex>
#include <set>
#include <thread>

#include "tests/runtime/host.h"
#include "tests/runtime/loops.h"
#include "tests/support/testing.h"

#ifdef TAUT_HOST_HAS_TBB
#include <tbb/parallel_for.h>
#include <tbb/task_arena.h>
#endif

namespace taut::test {
namespace {

bool runs_each_iteration_once(int64_t begin, int64_t count, int threads) {
  std::vector<int> runs(count);
  for_each_index(begin, begin + count, threads, [&](int64_t i) { ++runs.at(i - begin); });
  return std::ranges::count(runs, 1) == count;
}

size_t threads_used_by_a_loop(int most) {
  std::mutex mutex;
  std::set<std::thread::id> threads;
  for_each_index(0, 300, most, [&](int64_t /*i*/) {
    for_each_index(0, 30, most, [&](int64_t /*j*/) {
      const std::scoped_lock lock(mutex);
      threads.insert(std::this_thread::get_id());
    });
  });
  return threads.size();
}

TEST(ParallelFor, RunsEachIterationOnceWhateverTheRangeAndTheThreads) {
  for (const int threads : {1, 2, 3, 7, 70}) {
    for (const int64_t count : {0, 1, 2, 3, 6, 7, 8, 69, 71, 129, 10'007}) {
      for (const int64_t begin : {int64_t{-5}, INT64_MIN, INT64_MAX - count}) {
        EXPECT_TRUE(runs_each_iteration_once(begin, count, threads)) << count << " from " << begin << " on " << threads;
      }
    }
  }
}

TEST(ParallelFor, LoopsMayNestDeeperThanThePoolHasRoomFor) {
  std::atomic<int> leaves = 0;
  const std::function<void(int)> descend = [&](int depth) {
    for_each_index(0, 3, 4, [&](int64_t i) { i == 1 && depth < 100 ? descend(depth + 1) : void(++leaves); });
  };
  descend(1);
  EXPECT_EQ(leaves, (2 * 100) + 1);
}

TEST(ParallelFor, ManyHostThreadsRunNestedLoopsAtOnce) {
  std::atomic<int> wrong = 0;
  on_host_threads(40, [&](int host) {
    for (int round = 0; round < 20; ++round) {
      for_each_index(0, 5, 4, [&](int64_t i) { wrong += runs_each_iteration_once(i, 17 + host, 4) ? 0 : 1; });
    }
  });
  EXPECT_EQ(wrong, 0);
}

TEST(ParallelFor, UsesAllTheThreadsThatItMayAlsoAfterTheyHaveFallenAsleep) {
  for (const int threads : {9, 2, 9}) {
    on_each_of(threads, [] {});
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
}

TEST(ParallelFor, UsesNoMoreThreadsThanItMay) {
  on_each_of(6, [] {});
  for (const int most : {1, 2, 3}) EXPECT_LE(threads_used_by_a_loop(most), most);
}

// The inner loop needs two threads at once, and the only other one is the outer loop's caller.
TEST(ParallelFor, ACallerThatWaitsHelpsWithTheLoopsInsideItsOwn) {
  const std::thread::id caller = std::this_thread::get_id();
  on_each_of(2, [&] {
    if (std::this_thread::get_id() == caller) return;
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    on_each_of(2, [] {});
  });
}

TEST(ParallelFor, ACallerThatWaitsNeverRunsAnotherCallersLoop) {
  std::atomic<int> strays = 0;
  on_host_threads(6, [&](int host) {
    thread_local int whose_thread = -1;  // A worker is nobody's.
    whose_thread = host;
    for (int round = 0; round < 300; ++round) {
      for_each_index(0, 8, 4, [&](int64_t /*i*/) {
        std::this_thread::yield();
        if (whose_thread != -1 && whose_thread != host) ++strays;
      });
    }
  });
  EXPECT_EQ(strays, 0);
}

#ifdef TAUT_HOST_HAS_TBB
TEST(ParallelFor, AThreadThatWaitsInAKernelTakesUpNoTaskOfTheHostsArena) {
  const Kernel kernel = Thirds::build(Thirds::Loops::nested);
  const std::array cases{Thirds(0), Thirds(1), Thirds(2)};
  std::atomic<int> wrong = 0, reentered = 0;
  tbb::task_arena arena(4, /*reserved_for_masters=*/4);
  const auto task = [&](int i) {
    thread_local const Array in({Thirds::rows, Thirds::columns}, DType::f32);
    thread_local const Array out({Thirds::rows, Thirds::columns}, DType::f32);
    thread_local bool is_in_task = false;
    if (std::exchange(is_in_task, true)) ++reentered;
    if (!cases[i % 3].is_computed_by(kernel, in, out)) ++wrong;
    is_in_task = false;
  };
  on_host_threads(4, [&](int /*host*/) { arena.execute([&] { tbb::parallel_for(0, 500, task); }); });
  EXPECT_EQ(reentered, 0);
  EXPECT_EQ(wrong, 0);
}
#endif

TEST(ParallelFor, WhatABodyThrowsOnAWorkerReachesTheCaller) {
  const std::thread::id caller = std::this_thread::get_id();
  const auto throw_on_workers = [&] {
    if (std::this_thread::get_id() != caller) throw Error("no good");
  };
  EXPECT_REFUSED(on_each_of(3, throw_on_workers), "no good");
  EXPECT_TRUE(runs_each_iteration_once(0, 100, 3));
}

TEST(ParallelFor, AWorkerHasALargeStackAndLeavesSignalsToTheHost) {
  const std::thread::id caller = std::this_thread::get_id();
  on_each_of(3, [&] {
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
    const bool is_worker = std::this_thread::get_id() != caller;
    EXPECT_EQ(sigismember(&blocked, SIGINT) == 1, is_worker);
    EXPECT_EQ(sigismember(&blocked, SIGSEGV), 0);
    if (!is_worker) return;
    pthread_attr_t attributes;
    size_t bytes = 0;
    pthread_getattr_np(pthread_self(), &attributes);
    pthread_attr_getstacksize(&attributes, &bytes);
    pthread_attr_destroy(&attributes);
    EXPECT_GE(bytes, 8 << 20);
  });
}

#ifndef __SANITIZE_THREAD__  // See children_may_start_threads.
// Lets this process make no more threads, or as many as it may. The limit does not bind root.
bool allow_new_threads(bool is_allowed) {
  constexpr uid_t nobody = 65'534;
  rlimit limit{};
  getrlimit(RLIMIT_NPROC, &limit);
  limit.rlim_cur = is_allowed ? limit.rlim_max : 0;
  return (getuid() != 0 || setuid(nobody) == 0) && setrlimit(RLIMIT_NPROC, &limit) == 0;
}

TEST(ParallelFor, RunsOnFewerThreadsWhileNoMoreCanBeMade) {
  EXPECT_TRUE(has_passed(fork_to([] {
    if (!allow_new_threads(false) || threads_used_by_a_loop(4) != 1) return false;
    const bool is_right = Thirds(0).is_computed_by(Thirds::build(Thirds::Loops::nested));
    allow_new_threads(true);
    while (threads_used_by_a_loop(4) == 1) std::this_thread::yield();  // The pool tries again.
    return is_right;
  })));
}

TEST(ThreadCount, FollowsTheAffinityOfTheProcessAndNotOfAPinnedCaller) {
  const auto pin_this_thread = [] {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
  };
  const auto cpus_of_this_thread = [] {
    cpu_set_t cpus;
    sched_getaffinity(0, sizeof cpus, &cpus);
    return CPU_COUNT(&cpus);
  };
  EXPECT_TRUE(has_passed(fork_to([&] {
    const int threads = detail::max_threads_from_environment({}), cpus = cpus_of_this_thread();
    bool is_unmoved = false;
    std::atomic<int> cpus_of_both = 0;
    on_host_threads(1, [&](int /*host*/) {
      pin_this_thread();
      is_unmoved = detail::max_threads_from_environment({}) == threads;
      on_each_of(2, [] {});
      on_each_of(2, [&] { cpus_of_both += cpus_of_this_thread(); });
    });
    pin_this_thread();
    return is_unmoved && cpus_of_both == 1 + cpus && detail::max_threads_from_environment({}) == 1;
  })));
}
#endif

TEST(ThreadCount, TheEnvironmentCapsIt) {
  const auto threads_for = [](const char* value) {
    setenv("TAUT_NUM_THREADS", value, 1);
    return detail::max_threads_from_environment(Location::current());
  };
  for (const char* bad : {"0", "-1", "two", "2x", "1.5", "99999999999"}) {
    EXPECT_REFUSED(threads_for(bad), "TAUT_NUM_THREADS", bad, "positive integer");
  }
  EXPECT_EQ(threads_for("1"), 1);
  EXPECT_EQ(threads_for("1000000"), threads_for(""));
  unsetenv("TAUT_NUM_THREADS");
}

}  // namespace
}  // namespace taut::test
