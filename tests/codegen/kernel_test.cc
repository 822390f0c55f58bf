// Kernels as their users meet them.
#include <malloc.h>

#include <cstdlib>
#include <fstream>
#include <thread>

#include "tests/codegen/programs.h"

namespace taut::test {
namespace {

using enum DType;

Kernel plus_one_kernel(const Shape& shape, const BuildOptions& options = {}) {
  const Tensor a = placeholder(shape, f32, "A");
  const Tensor b = plus_one(a, "B");
  return build(Schedule({b}), {a, b}, options);
}

TEST(Sizes, ThatDisagreeAreTracedToTheArraysThatGaveThem) {
  const Expr m = size_var("m"), n = size_var("{n}");
  const Tensor a = placeholder({m + n}, f32, "A"), b = placeholder({m, n}, f32, "B");
  const Tensor c = compute({m, n}, [&](Expr i, Expr j) { return a(i + j) + b(i, j); }, "C");
  const Kernel kernel = build(Schedule({c}), {a, b, c});
  EXPECT_REFUSED(kernel(Array({6}, f32), Array({2, 3}, f32), Array({2, 3}, f32)),
                 "axis 0 of the array for A has extent 6", "makes that 5", "m is taken from axis 0 of the array for B",
                 "{n} is taken from axis 1 of the array for B");
}

TEST(Kernel, QuotesSymbolicShapesAsTheyWereDefined) {
  const Expr n = size_var("n");
  const Kernel kernel = plus_one_kernel({n, n + 1});
  EXPECT_REFUSED(kernel(Array({2, 3}, f32)), "A: f32 (n, n + 1), B: f32 (n, n + 1)");
}

TEST(Kernel, RefusesArraysOfTheWrongCountTypeOrShape) {
  const Kernel kernel = plus_one_kernel({2, 3});
  const Array in({2, 3}, f32), out({2, 3}, f32);
  EXPECT_REFUSED(kernel(in), here(), "needs 2 arrays, but got 1", "A: f32 (2, 3), B: f32 (2, 3)");
  EXPECT_REFUSED(kernel(), here(), "got 0");
  EXPECT_REFUSED(kernel.run({in, out, out}), here(), "got 3");
  EXPECT_REFUSED(kernel(in, Array({2, 3}, i32)), here(), "argument 2 (B) must be f32 (2, 3), but is i32 (2, 3)");
  EXPECT_REFUSED(kernel(Array({3, 2}, f32), out), "argument 1 (A)", "(3, 2)");
  EXPECT_REFUSED(kernel(Array({2, 3, 1}, f32), out), "argument 1 (A)", "(2, 3, 1)");
  EXPECT_REFUSED(kernel(in, Array()), "argument 2 (B)", "null");
  EXPECT_REFUSED(Kernel()(in, out), "null");
  EXPECT_THAT(numbers_of(out), Each(0));
}

TEST(Kernel, RefusesAnOutputThatOverlapsButNotOneThatAbuts) {
  const Kernel kernel = plus_one_kernel({size_var("n")});
  std::vector<float> memory(8);
  const auto part = [&](size_t start, int64_t size) { return Array::wrap(&memory[start], {size}, f32); };
  EXPECT_REFUSED(kernel(part(0, 4), part(0, 4)), "argument 2 (B) is an output, and overlaps argument 1 (A)");
  EXPECT_REFUSED(kernel(part(0, 4), part(3, 4)), "overlaps");
  EXPECT_REFUSED(kernel(part(3, 4), part(0, 4)), "overlaps");
  kernel(part(2, 0), part(2, 0));
  kernel(part(1, 3), part(4, 3));
  EXPECT_THAT(memory, ElementsAre(0, 0, 0, 0, 1, 1, 1, 0));
}

TEST(Kernel, TakesManyArgumentsOfWhichInputsMayOverlap) {
  std::vector<Tensor> tensors;
  Expr total = 0;
  for (int k = 0; k < 100; ++k) total = total + tensors.emplace_back(placeholder({}, i32))();
  tensors.push_back(compute({}, [&] { return total; }));
  std::vector<Array> arrays(100, filled(i32, {}, 3));
  arrays.push_back(filled(i32, {}, 0));
  build(Schedule({tensors.back()}), tensors).run(arrays);
  EXPECT_THAT(numbers_of(arrays.back()), ElementsAre(300));
}

TEST(Kernel, OutlivesAllThatItWasMadeFrom) {
  const Kernel kernel = [] {
    const Tensor b = plus_one(constant(counting(f32, {3})), "B");
    return build(Schedule({b}), {b});
  }();
  const Array out({3}, f32);
  kernel(out);
  EXPECT_THAT(numbers_of(out), ElementsAre(1, 2, 3));
  EXPECT_THAT(kernel.llvm_ir(), HasSubstr("fadd"));
  EXPECT_THAT(kernel.assembly(), HasSubstr("taut_kernel:"));
}

TEST(Kernel, NamesAreOnlyText) {
  for (const std::string name : {"llvm.trap", "taut_kernel", "taut_fail", "%s {} \"\n\\00", "\xff\x01"}) {
    const Tensor a = placeholder({size_var(name)}, f32, name);
    const Tensor b = plus_one(a, name);
    EXPECT_TRUE(matches_reference(Schedule({b}), {a, b})) << name;
  }
}

TEST(Kernel, RefusesACpuThatIsUnknownOrThatThisOneCannotStandInFor) {
  EXPECT_REFUSED(plus_one_kernel({4}, {.cpu = "abacus"}), "abacus", "hint");
#ifdef __x86_64__
  EXPECT_REFUSED(plus_one_kernel({4}, {.cpu = "pentium4"}), "64-bit");
  // No CPU has both.
  EXPECT_REFUSED((plus_one_kernel({4}, {.cpu = "bdver2"}), plus_one_kernel({4}, {.cpu = "x86-64-v4"})), "it lacks");
  EXPECT_THAT(plus_one_kernel({4}, {.cpu = "x86-64"}).assembly(), Not(HasSubstr("vadd")));
#endif
}

TEST(Target, TellsTheVectorsOfAnyCpuOfThisArchitecture) {
  EXPECT_GE(find_target().lanes(f32), 4);
  EXPECT_REFUSED(find_target("abacus"), "abacus", "hint");
#ifdef __x86_64__
  EXPECT_EQ(find_target("x86-64").lanes(f32), 4);
  EXPECT_EQ(find_target("haswell").lanes(DType::u16), 16);
  EXPECT_EQ(find_target("haswell").vector_registers, 16);
  EXPECT_EQ(find_target("znver4").vector_bytes, 64);
  EXPECT_EQ(find_target("znver4").vector_registers, 32);
#endif
}

TEST(Kernel, EightThreadsBuildAndCallAtOnce) {
  const Tensor a = placeholder({16, 3'000}, f32, "A");
  const Tensor b = plus_one(a, "B");
  const Tensor c = plus_one(b, "C");
  const auto build_kernel = [&] {
    const Schedule s({c});
    s[c].parallel(c.axis(0));
    return build(s, {a, c});
  };
  const Kernel shared = build_kernel();
  std::vector<std::jthread> threads;
  for (int thread = 0; thread < 8; ++thread) {
    threads.emplace_back([&, thread] {
      for (int round = 0; round < 6; ++round) {
        const Array out({16, 3'000}, f32);
        (round % 2 == 0 ? build_kernel() : shared)(filled(f32, out.shape(), thread), out);
        EXPECT_EQ(first_difference(out, filled(f32, out.shape(), thread + 2)), std::nullopt);
      }
    });
  }
}

// The heap in use, and the address space, where code lives.
struct Memory {
  Memory() { std::ifstream("/proc/self/statm") >> pages; }

  int64_t heap_bytes = static_cast<int64_t>(mallinfo2().uordblks);
  int64_t pages = 0;
};

// The sanitizers hold on to freed memory, so under them there is nothing to measure.
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
TEST(Kernel, MemoryStaysFlatOverFiveThousandBuilds) {
  const auto build_and_call = [](int64_t first, int64_t count) {
    for (int64_t n = first; n < first + count; ++n) plus_one_kernel({n})(Array({n}, f32), Array({n}, f32));
  };
  build_and_call(5'002, 100);
  const Memory before;
  build_and_call(2, 5'000);
  const Memory after;
  EXPECT_LT(after.heap_bytes - before.heap_bytes, 100'000);
  EXPECT_LT(after.pages - before.pages, 1'000);
}
#endif

TEST(Kernel, AFailingCallGivesBackItsScratch) {
  const BufferRef large = buffer(u8, 1 << 28), out = buffer(u8, 1);
  const Stmt fail = detail::Evaluate{detail::check(at(large, 0) == 0, {{}, {"stop"}})};
  const Kernel kernel =
      kernel_of({}, {out}, detail::Block{{store(at(large, 0), detail::integer(1, u8)), fail}, {large}});
  const Array result({1}, u8);
  EXPECT_REFUSED(kernel(result), "stop");
  const Memory before;
  for (int call = 0; call < 10; ++call) EXPECT_REFUSED(kernel(result), "stop");
  EXPECT_LT(Memory().pages - before.pages, 4'096);
}

}  // namespace
}  // namespace taut::test
