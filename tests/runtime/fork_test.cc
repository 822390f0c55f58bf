// The child of a fork, whatever the parent's other threads were doing.
#include "runtime/fork.h"

#include <taut/runtime.h>

#include <atomic>
#include <latch>
#include <thread>

#include "runtime/scratch.h"
#include "tests/runtime/host.h"
#include "tests/runtime/loops.h"
#include "tests/support/testing.h"

namespace taut::test {
namespace {

// Long enough for a fork that does not wait to overtake this thread.
void linger() { std::this_thread::sleep_for(std::chrono::milliseconds(50)); }

// Forks while two other threads do `work` over and over. Each child does it once.
bool every_child_can(int children, const std::function<bool()>& work) {
  std::atomic<bool> is_parent_right = true;
  const auto keep_working = [&](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      if (!work()) is_parent_right = false;
    }
  };
  const std::jthread first(keep_working), second(keep_working);
  for (int child = 0; child < children; ++child) {
    if (!has_passed(fork_to(work))) return false;
  }
  return is_parent_right;
}

TEST(Fork, WaitsForANoForkAndForTheLoopsInsideIt) {
  std::latch entered(1);
  std::atomic<int> finished = 0;
  const std::jthread other([&] {
    const detail::NoFork outer;
    entered.count_down();
    linger();
    on_each_of(3, [&] {
      const detail::NoFork inner;  // It must not queue behind the fork that is waiting by now.
      ++finished;
    });
  });
  entered.wait();
  EXPECT_TRUE(has_passed(fork_to([&] { return finished == 3; })));
}

TEST(Fork, WaitsForAStaticVariableToBeInitialized) {
  std::latch entered(1);
  const auto answer = [&] {
    static const int value = (entered.count_down(), linger(), 42);
    return value;
  };
  const std::jthread other(answer);
  entered.wait();
  EXPECT_TRUE(has_passed(fork_to([&] { return answer() == 42; })));
}

#ifndef __SANITIZE_THREAD__  // See children_may_start_threads.
TEST(Fork, AChildHasWorkersOfItsOwnAndMayForkAgain) {
  const auto uses_workers = [] { return on_each_of(3, [] {}), true; };
  uses_workers();
  EXPECT_TRUE(has_passed(fork_to([&] { return uses_workers() && has_passed(fork_to(uses_workers)); })));
}
#endif

TEST(Fork, ALoopInsideANoForkStaysAwayFromTheHostsHook) {
  taut_set_parallel_for([](void*, int64_t, int64_t, TautLoopBody, void*) { ADD_FAILURE(); }, nullptr);
  const detail::NoFork no_fork;
  on_each_of(2, [] {});
  taut_set_parallel_for(nullptr, nullptr);
}

// AddressSanitizer's allocator is not itself safe across a fork.
#ifndef __SANITIZE_ADDRESS__
TEST(Fork, AChildRunsAKernelThatOtherThreadsWereRunning) {
  const Kernel kernel = Thirds::build(Thirds::Loops::nested);
  const Thirds thirds(0);
  EXPECT_TRUE(every_child_can(100, [&] { return thirds.is_computed_by(kernel); }));
}

TEST(Fork, AChildBuildsWhileOtherThreadsWereBuilding) {
  const Thirds thirds(0);
  EXPECT_TRUE(every_child_can(20, [&] { return thirds.is_computed_by(Thirds::build(Thirds::Loops::parallel)); }));
}

TEST(Fork, AChildAnalysesAndSchedulesWhileOtherThreadsWere) {
  EXPECT_TRUE(every_child_can(10, [] {
    const Tensor x = placeholder({size_var("n"), 21}, DType::f32, "x");
    const Tensor y = op::softmax(x, 1);
    Schedule s({y});
    auto_schedule(s);
    return verify_bounds(s).counterexamples.empty() && !printed(lower(s, {x, y})).empty();
  }));
}

TEST(Fork, AChildFindsEveryLockFree) {
  detail::ScratchPool pool;
  const Expr n = size_var("n");
  EXPECT_TRUE(every_child_can(40, [&] { return pool.release(pool.acquire(100, 64)), true; }));
  EXPECT_TRUE(every_child_can(40, [] { return taut_set_parallel_for(nullptr, nullptr), true; }));
  EXPECT_TRUE(every_child_can(40, [] { return Location::named("a node").is_known(); }));
  EXPECT_TRUE(every_child_can(40, [&] { return (n * 3 + 1).defined(); }));
}
#endif

}  // namespace
}  // namespace taut::test
