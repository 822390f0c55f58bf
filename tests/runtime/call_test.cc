// The scratch pool, parallel loops and failures, as compiled code meets them.
#include "runtime/call.h"

#include <taut/runtime.h>

#include <filesystem>
#include <fstream>
#include <sstream>

#include "tests/runtime/loops.h"
#include "tests/support/testing.h"

namespace taut::test {
namespace {

using detail::ScratchPool;

TEST(Scratch, ReusesWhatWasReleasedAndNothingElse) {
  ScratchPool pool;
  void* small = pool.acquire(100, 64);
  void* large = pool.acquire(10'000, 64);
  pool.release(large);
  pool.release(small);
  EXPECT_EQ(pool.acquire(50, 64), small);
  EXPECT_EQ(pool.acquire(50, 64), large);
  EXPECT_THAT(pool.acquire(0, 64), Not(::testing::AnyOf(small, large, nullptr)));
}

TEST(Scratch, HoldsOnlyTheLargestOfEverGrowingRequests) {
  ScratchPool pool;
  for (int64_t lines = 1; lines <= 1'000; ++lines) pool.release(pool.acquire(64 * lines, 64));
  EXPECT_EQ(pool.bytes_held(), 64'000);
}

TEST(Scratch, AsksForHugePagesInsideALargeBlock) {
  ScratchPool pool;
  const uintptr_t middle = reinterpret_cast<uintptr_t>(pool.acquire(8 << 20, 64)) + (4 << 20);
  ASSERT_NE(middle, 4 << 20);
  if (!std::filesystem::exists("/sys/kernel/mm/transparent_hugepage")) return;
  std::ifstream mappings("/proc/self/smaps");
  std::string line;
  const auto holds_the_block = [&] {
    uintptr_t begin = 0, end = 0;
    char dash = 0;
    return std::istringstream(line) >> std::hex >> begin >> dash >> end && dash == '-' && begin <= middle &&
           middle < end;
  };
  while (std::getline(mappings, line) && !holds_the_block()) {
  }
  while (std::getline(mappings, line) && !line.starts_with("VmFlags:")) {
  }
  EXPECT_THAT(line, ::testing::HasSubstr(" hg"));
}

TEST(Scratch, HonoursAlignment) {
  ScratchPool pool;
  for (const int64_t alignment : {64, 4096, 256}) {
    void* memory = pool.acquire(10, alignment);
    EXPECT_EQ(reinterpret_cast<uintptr_t>(memory) % alignment, 0);
    pool.release(memory);
  }
}

TEST(ParallelFor, AHostsHookRunsTheLoopAndNoTaskStartsAfterAFailure) {
  const TautParallelFor backwards = [](void* loops, int64_t begin, int64_t end, TautLoopBody body, void* closure) {
    ++*static_cast<int*>(loops);
    for (int64_t i = end; i > begin; --i) body(closure, i - 1, i);
  };
  const TautTask task = [](TautCall* call, void* closure, int64_t begin, int64_t /*end*/) {
    static_cast<std::vector<int64_t>*>(closure)->push_back(begin);
    if (begin == 2) taut_fail(call, "stopped", "");
    return call->status();
  };
  detail::KernelState kernel;
  TautCall call{.kernel = kernel};
  std::vector<int64_t> order;
  int loops = 0;
  taut_set_parallel_for(backwards, &loops);
  EXPECT_NE(taut_parallel_for(&call, task, &order, 0, 5), 0);
  EXPECT_THAT(order, ElementsAre(4, 3, 2));
  taut_set_parallel_for(nullptr, nullptr);
  for_each_index(0, 5, 1, [](int64_t /*i*/) {});
  EXPECT_EQ(loops, 1);
}

TEST(Failure, TheFirstIsKeptWithItsDetailsFilledIn) {
  detail::KernelState kernel;
  TautCall call{.kernel = kernel};
  EXPECT_EQ(call.status(), 0);
  taut_fail(&call, "{{{}}} {} {{}} {x {}", "iu", int64_t{-1}, UINT64_MAX);
  taut_fail(&call, "later", "");
  EXPECT_NE(call.status(), 0);
  EXPECT_EQ(call.failure, "{-1} 18446744073709551615 {} {x {}");
}

TEST(Failure, NothingThatAnExternStageThrowsEscapes) {
  detail::KernelState kernel;
  kernel.routines = {detail::extern_routine("sort", [](const auto& /*in*/, const auto& /*out*/) { throw 1; }, 0)};
  TautCall call{.kernel = kernel};
  EXPECT_NE(taut_run_routine(&call, 0, nullptr), 0);
  EXPECT_THAT(call.failure, HasSubstr("the extern stage sort threw"));
}

}  // namespace
}  // namespace taut::test
