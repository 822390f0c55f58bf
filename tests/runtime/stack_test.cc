// Kernels and builds on a thread with a small stack, as musl and many thread pools give.
#include <pthread.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "tests/runtime/host.h"
#include "tests/support/testing.h"

namespace taut::test {
namespace {

// In a child, so that an overflow fails one test. The guard is wide, so that no frame can leap over it.
bool holds_on_a_small_stack(std::function<bool()> check) {
  return has_passed(fork_to([&] {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 128 << 10);
    pthread_attr_setguardsize(&attributes, 16 << 20);
    const auto run = [](void* function) {
      return (*static_cast<std::function<bool()>*>(function))() ? function : nullptr;
    };
    pthread_t thread;
    void* result = nullptr;
    return pthread_create(&thread, &attributes, run, &check) == 0 && pthread_join(thread, &result) == 0 &&
           result != nullptr;
  }));
}

// Each stage is the one before it, backwards and plus 1, and holds one row. The output reads them all.
struct RowBuffers {
  RowBuffers(int stages, int64_t row_bytes, bool is_parallel) : columns(row_bytes / 4) {
    const Tensor a = placeholder({4, columns}, DType::i32, "A");
    std::vector<Tensor> chain{a};
    for (int stage = 0; stage < stages; ++stage) {
      chain.push_back(compute({4, columns}, [&](Expr i, Expr j) { return chain.back()(i, columns - 1 - j) + 1; }));
      total += stage + 1;
    }
    const Tensor out = compute({4, columns}, [&](Expr i, Expr j) {
      Expr all = a(i, j);
      for (int stage = 1; stage <= stages; ++stage) all = all + chain[stage](i, j);
      return all;
    });
    const Schedule s({out});
    for (int stage = 1; stage <= stages; ++stage) s[chain[stage]].compute_at(s[out], out.axis(0));
    if (is_parallel) s[out].parallel(out.axis(0));
    kernel = build(s, {a, out});
  }

  bool is_right() const {
    const Array out({4, columns}, DType::i32);
    kernel(Array({4, columns}, DType::i32), out);
    return std::ranges::count(out.values<int32_t>(), total) == out.size();
  }

  int64_t columns;
  int32_t total = 0;
  Kernel kernel;
};

// ThreadSanitizer keeps most of a megabyte of its own on each stack.
#ifndef __SANITIZE_THREAD__
TEST(SmallStack, AKernelRunsWhetherItsBuffersAreLargeOrMany) {
  for (const auto& [stages, row_bytes] : {std::pair{2, 64 << 10}, {12, 16 << 10}, {48, 4 << 10}}) {
    for (const bool is_parallel : {false, true}) {
      const RowBuffers program(stages, row_bytes, is_parallel);
      EXPECT_TRUE(holds_on_a_small_stack([&] { return program.is_right(); })) << stages << " of " << row_bytes;
    }
  }
}

TEST(SmallStack, AKernelIsBuiltThere) {
  EXPECT_TRUE(holds_on_a_small_stack([] { return RowBuffers(12, 16 << 10, true).is_right(); }));
}

TEST(SmallStack, ADeepExpressionIsBuiltThere) {
  EXPECT_TRUE(holds_on_a_small_stack([] {
    const Tensor a = placeholder({8}, DType::u32, "A");
    uint32_t expected = 0;
    const Tensor b = compute({8}, [&](Expr i) {
      Expr value = a(i);
      for (uint32_t step = 1; step <= 2'000; ++step) {
        value = (value * value) + step;
        expected = (expected * expected) + step;
      }
      return value;
    });
    const Array out({8}, DType::u32);
    build(Schedule({b}), {a, b})(Array({8}, DType::u32), out);
    return out.values<uint32_t>()[7] == expected;
  }));
}

// Each stage is computed inside the next, so every pass recurses as deep as the chain is long.
struct AttachedChain {
  explicit AttachedChain(int stages) {
    std::vector<Tensor> chain{placeholder({8}, DType::i32, "A")};
    for (int stage = 0; stage < stages; ++stage) {
      chain.push_back(compute({8}, [&](Expr i) { return chain.back()(i) + 1; }));
    }
    arguments = {chain.front(), chain.back()};
    const Schedule& s = schedule.emplace(std::vector{chain.back()});
    for (size_t k = 1; k + 1 < chain.size(); ++k) s[chain[k]].compute_at(s[chain[k + 1]], chain[k + 1].axis(0));
  }

  int32_t last_element() const {
    const Array out({8}, DType::i32);
    build(*schedule, arguments)(Array({8}, DType::i32), out);
    return out.values<int32_t>()[7];
  }

  std::vector<Tensor> arguments;
  std::optional<Schedule> schedule;
};

TEST(SmallStack, ALongChainOfAttachedStagesIsBuiltAndFreedThere) {
  EXPECT_TRUE(holds_on_a_small_stack([] { return AttachedChain(500).last_element() == 500; }));
}

TEST(SmallStack, ALongChainOfAttachedStagesIsExplainedAndPrintedThere) {
  EXPECT_TRUE(holds_on_a_small_stack([] {
    const AttachedChain chain(300);
    const Schedule& s = *chain.schedule;
    const std::array texts{printed(s), printed(infer_bound(s)), printed(explain(s)), explain_as_html(s),
                           printed(lower(s, chain.arguments))};
    return std::ranges::none_of(texts, &std::string::empty);
  }));
}

TEST(SmallStack, BoundsAreProvedThere) {
  EXPECT_TRUE(holds_on_a_small_stack([] { return verify_bounds(*AttachedChain(30).schedule).proved(); }));
}

TEST(SmallStack, AGraphIsScheduledAutomaticallyThere) {
  EXPECT_TRUE(holds_on_a_small_stack([] {
    const Tensor x = placeholder({6, 10}, DType::i32, "x");
    Tensor y = x;
    for (int step = 0; step < 100; ++step) y = op::reshape(op::transpose(y, {1, 0}), {6, 10});
    Schedule s({y});
    auto_schedule(s);
    const Array in({6, 10}, DType::i32), out({6, 10}, DType::i32);
    std::ranges::fill(in.values<int32_t>(), 7);
    build(s, {x, y})(in, out);
    return std::ranges::count(out.values<int32_t>(), 7) == out.size();
  }));
}

TEST(SmallStack, AnErrorOfTheCompilerArrivesThere) {
  EXPECT_TRUE(holds_on_a_small_stack([] {
    const AttachedChain chain(2);
    const auto build_without_input = [&] { build(*chain.schedule, {chain.arguments.back()}); };
    return is_refused(build_without_input, {"A"}) && chain.last_element() == 2;
  }));
}

// A fiber's stack is memory that the host has found itself, so the system knows nothing of it.
TEST(SmallStack, AKernelIsBuiltOnAFiber) {
  EXPECT_TRUE(has_passed(fork_to([] {
    static int32_t result = 0;
    constexpr size_t guard_bytes = 16 << 20, stack_bytes = 128 << 10;
    char* guard =
        static_cast<char*>(mmap(nullptr, guard_bytes + stack_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    mprotect(guard + guard_bytes, stack_bytes, PROT_READ | PROT_WRITE);
    ucontext_t host, fiber;
    getcontext(&fiber);
    fiber.uc_stack = {.ss_sp = guard + guard_bytes, .ss_flags = 0, .ss_size = stack_bytes};
    fiber.uc_link = &host;
    makecontext(&fiber, [] { result = AttachedChain(150).last_element(); }, 0);
    swapcontext(&host, &fiber);
    return result == 150;
  })));
}
#endif

}  // namespace
}  // namespace taut::test
