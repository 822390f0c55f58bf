// Checks, calls, storage and threads.
#include <atomic>
#include <stdexcept>
#include <thread>

#include "tests/codegen/programs.h"

namespace {
std::atomic<int> calls = 0;
}

extern "C" int64_t codegen_test_count() { return ++calls; }
// Its parameters are wider than the caller's arguments, to see how those were extended.
extern "C" int16_t codegen_test_mix(int32_t i8, uint32_t u8, bool flag, double real) {
  return static_cast<int16_t>(i8 + static_cast<int32_t>(u8) + (flag ? 1000 : 0) + static_cast<int>(real));
}

namespace taut::test {
namespace {

using detail::Block;
using detail::check;
using detail::integer;
using enum DType;

// out[i] = table[indices[i]], for a table of 4.
Stmt checked_gather(const BufferRef& table, const BufferRef& indices, const BufferRef& out, const Expr& i,
                    const Expr& guard) {
  const Expr index = at(indices, i, guard);
  const Expr inside = with_guard(
      check(0 <= index && index < 4, {{}, {"{{index}} {} at {} is {} unsigned"}}, {index, i, cast(u64, index)}), guard);
  return store(at(out, i, guard), at(table, index, guard && inside));
}

TEST(Check, ReportsTheFirstFailingLaneAndLeavesTheKernelUsable) {
  const BufferRef table = buffer(f32, 4), indices = buffer(i64, 6), out = buffer(f32, 6);
  for (const int64_t lanes : {1, 4, 64}) {
    const Kernel kernel =
        kernel_of({table, indices}, {out}, vectorized(6, lanes, [&](const Expr& i, const Expr& guard) {
                    return checked_gather(table, indices, out, i, guard);
                  }));
    const Array values = fenced(counting(f32, {4}, 10), Fence::before), results({6}, f32);
    EXPECT_REFUSED(kernel(values, vector_of(i64, {0, 1, -1, 9, 0, 0}), results), here(),
                   "{index} -1 at 2 is 18446744073709551615 unsigned");
    kernel(values, vector_of(i64, {3, 2, 1, 0, 0, 3}), results);
    EXPECT_THAT(numbers_of(results), ElementsAre(13, 12, 11, 10, 10, 13));
  }
}

TEST(Check, IsIgnoredWhereItsGuardIsFalse) {
  const BufferRef in = buffer(i64, 3);
  const Kernel kernel =
      kernel_of({in}, {}, vectorized(3, 8, [&](const Expr& i, const Expr& guard) {
                  return detail::Evaluate{with_guard(check(at(in, i, guard) > 0, {{}, {"not positive"}}), guard)};
                }));
  kernel(vector_of(i64, {1, 2, 3}));
  EXPECT_REFUSED(kernel(vector_of(i64, {1, 2, 0})), "not positive");
}

TEST(Check, FailsOutOfNestedParallelLoops) {
  const BufferRef bad = buffer(i64, 1), out = buffer(i64, 64), large = buffer(i64, 1 << 20);
  const Stmt nest = parallel_loop(8, [&](const Expr& i) {
    return parallel_loop(8, [&](const Expr& j) {
      const Expr k = i * 8 + j;
      return Block{{store(at(large, k), k), detail::Evaluate{check(k != at(bad, 0), {{}, {"met {}"}}, {k})},
                    store(at(out, k), at(large, k))},
                   {large}};
    });
  });
  const Kernel kernel = kernel_of({bad}, {out}, nest);
  const Array results({64}, i64);
  for (int k = 0; k < 64; ++k) EXPECT_REFUSED(kernel(filled(i64, {1}, k), results), "met " + std::to_string(k));
  kernel(filled(i64, {1}, -1), results);
  EXPECT_EQ(first_difference(results, counting(i64, {64})), std::nullopt);
}

TEST(ExternCall, RunsOncePerLiveLaneEvenWithoutArguments) {
  const BufferRef out = buffer(i64, 21);
  for (const int64_t lanes : {1, 8, 21}) {
    calls = 0;
    const Array results({21}, i64);
    kernel_of({}, {out}, vectorized(21, lanes, [&](const Expr& i, const Expr& guard) {
                return store(at(out, i, guard), with_guard(call_extern(i64, "codegen_test_count", {}), guard));
              }))(results);
    EXPECT_EQ(calls, 21);
    EXPECT_THAT(numbers_of(results), ::testing::UnorderedElementsAreArray(numbers_of(counting(i64, {21}, 1))));
  }
}

TEST(ExternCall, PassesNarrowTypesAsCDoes) {
  const BufferRef in = buffer(i32, 2), out = buffer(i32, 2);
  for (const int64_t lanes : {1, 2}) {
    const Array results({2}, i32);
    kernel_of({in}, {out}, vectorized(2, lanes, [&](const Expr& i, const Expr& /*guard*/) {
                const Expr x = at(in, i);
                const std::vector<Expr> arguments{cast(i8, x), cast(u8, x), x < 0, detail::floating(-300, f64)};
                return store(at(out, i), cast(i32, call_extern(i16, "codegen_test_mix", arguments)));
              }))(vector_of(i32, {0x1f0, -2}), results);
    EXPECT_THAT(numbers_of(results), ElementsAre(-16 + 240 - 300, -2 + 254 + 1000 - 300));
  }
}

TEST(ExternCall, ANameThatTheProcessLacksIsRefused) {
  const BufferRef out = buffer(f32, 1);
  for (const std::string name : {"no_such_function", "llvm.trap", "taut_kernel", "a b\n\"c"}) {
    EXPECT_REFUSED(kernel_of({}, {out}, store(at(out, 0), call_extern(f32, name, {}))), name, "-rdynamic");
  }
}

TEST(ExternStage, SeesAlignedBuffersAndItsExceptionBecomesAnError) {
  const BufferRef in = buffer(f32, 6), out = buffer(f32, 1);
  for (const int64_t elements : {6, 6'000, 600'000}) {
    auto staged = std::make_shared<detail::Buffer>(*buffer(f32, elements));
    staged->alignment = 4096;
    const ExternFunction function = [&](const std::vector<Array>& inputs, const std::vector<Array>& outputs) {
      EXPECT_THAT(inputs.at(0).shape(), ElementsAre(2, 3));
      EXPECT_EQ(reinterpret_cast<uintptr_t>(outputs.at(0).data()) % 4096, 0);
      if (inputs[0].values<float>()[0] < 0) throw std::invalid_argument("a negative number");
      outputs[0].values<float>().back() = inputs[0].values<float>().back();
    };
    detail::Routine routine = detail::extern_routine("second", function, 1);
    routine.operands = {{f32, 2}, {f32, 1}};
    const detail::CallRoutine call{
        0, {dense_window(in, {integer(2), integer(3)})}, {detail::dense_window(staged, {integer(elements)})}};
    const Kernel kernel =
        kernel_of({in}, {out}, Block{{call, store(at(out, 0), at(staged, elements - 1))}, {staged}}, {}, {routine});
    const Array result({1}, f32);
    EXPECT_REFUSED(kernel(filled(f32, {6}, -1), result), "second", "a negative number");
    kernel(counting(f32, {6}), result);
    EXPECT_THAT(numbers_of(result), ElementsAre(5));
  }
}

// Each stage adds 1 to the one before it.
Kernel chain_of(int stages, int64_t elements) {
  std::vector<BufferRef> buffers{buffer(i32, elements)};
  std::vector<Stmt> statements;
  for (int stage = 0; stage < stages; ++stage) {
    const BufferRef from = buffers.back(), to = buffers.emplace_back(buffer(i32, elements));
    statements.push_back(serial_loop(elements, [&](const Expr& i) { return store(at(to, i), at(from, i) + 1); }));
  }
  return kernel_of({buffers.front()}, {buffers.back()}, Block{statements, {buffers.begin() + 1, buffers.end() - 1}});
}

TEST(Storage, AChainOfLargeStagesTakesTwoBuffersAndOneFunction) {
  constexpr int64_t elements = 100'000;
  const Kernel kernel = chain_of(50, elements);
  const Array result({elements}, i32);
  kernel(counting(i32, {elements}), result);
  EXPECT_EQ(first_difference(result, counting(i32, {elements}, 50)), std::nullopt);
  const std::string ir = kernel.llvm_ir();
  EXPECT_EQ(occurrences(ir, "ptr @taut_acquire_scratch(ptr %"), 2);
  EXPECT_EQ(occurrences(ir, "define internal"), 1);
}

TEST(Storage, SmallStagesNeedNoScratch) {
  const Kernel kernel = chain_of(7'000, 16);
  const Array result({16}, i32);
  kernel(counting(i32, {16}), result);
  EXPECT_EQ(first_difference(result, counting(i32, {16}, 7'000)), std::nullopt);
  EXPECT_THAT(chain_of(10, 16).llvm_ir(), Not(HasSubstr("taut_acquire_scratch")));
}

TEST(Storage, ManyLiveBuffersDoNotOverflowTheStack) {
  const BufferRef out = buffer(i32, 1);
  std::vector<BufferRef> buffers;
  std::vector<Stmt> statements;
  Expr total = integer(0, i32);
  for (int k = 0; k < 200; ++k) {
    buffers.push_back(buffer(i32, 16'384));
    statements.push_back(store(at(buffers.back(), 16'383), integer(k, i32)));
    total = total + at(buffers.back(), 16'383);
  }
  statements.push_back(store(at(out, 0), total));
  const Array result({1}, i32);
  kernel_of({}, {out}, Block{statements, buffers})(result);
  EXPECT_THAT(numbers_of(result), ElementsAre(199 * 100));
}

TEST(Storage, AFailedAllocationIsAnError) {
  const BufferRef huge = buffer(u8, int64_t{1} << 60, "huge"), out = buffer(u8, 1);
  const Stmt body = Block{{store(at(huge, 0), integer(1, u8)), store(at(out, 0), at(huge, 0))}, {huge}};
  EXPECT_REFUSED(kernel_of({}, {out}, body)(Array({1}, u8)), "out of memory", "huge");
}

TEST(Storage, ThreadsThatCallOneKernelHaveScratchOfTheirOwn) {
  constexpr int64_t elements = 50'000;
  const Kernel kernel = chain_of(4, elements);
  std::vector<std::jthread> threads;
  for (int thread = 0; thread < 8; ++thread) {
    threads.emplace_back([&, thread] {
      const Array in = counting(i32, {elements}, thread), result({elements}, i32);
      for (int call = 0; call < 100; ++call) kernel(in, result);
      EXPECT_EQ(first_difference(result, counting(i32, {elements}, thread + 4)), std::nullopt);
    });
  }
}

TEST(Expressions, ADeepOneIsEmittedWithoutRecursion) {
  const BufferRef in = buffer(i32, 1), out = buffer(i32, 1);
  Expr e = at(in, 0);
  for (int depth = 0; depth < 45'000; ++depth) e = 1 - (e + 3);
  const Array result({1}, i32);
  kernel_of({in}, {out}, store(at(out, 0), e))(filled(i32, {1}, 5), result);
  EXPECT_THAT(numbers_of(result), ElementsAre(5));
}

TEST(Profile, CountsLiveLanesOverAllCallsAndThreads) {
  const Stmt count = vectorized(21, 8, [](const Expr& /*i*/, const Expr& guard) { return detail::Count{1, guard}; });
  const Stmt body = detail::Produce{1, parallel_loop(10, [&](const Expr& /*i*/) { return count; })};
  const Kernel kernel = kernel_of({}, {}, body, {.checked = true});
  kernel();
  kernel();
  EXPECT_THAT(kernel.profile(),
              ElementsAre(::testing::FieldsAre("first", 0, 0), ::testing::FieldsAre("second", 420, ::testing::Gt(0))));
  EXPECT_REFUSED(kernel_of({}, {}, body).profile(), here(), "checked");
}

}  // namespace
}  // namespace taut::test
