// A definition's meaning is worked out once, and every schedule starts from it.
#include "te/tensor/meaning.h"

#include <thread>

#include "tests/support/testing.h"

namespace taut::test {
namespace {

using enum DType;

TEST(Meaning, IsOneObjectForAllThreads) {
  const Tensor a = placeholder({8}, f32), x = placeholder({8}, i32);
  const Tensor b = compute({8}, [&](Expr i) { return (a(x(i)) * a(i)) + 1; });
  std::array<const detail::Formula*, 4> found{};
  {
    std::vector<std::jthread> threads;
    for (auto& one : found) threads.emplace_back([&] { one = &detail::meaning_of(*b.shared()); });
  }
  EXPECT_THAT(found, Each(&detail::meaning_of(*b.shared())));
  EXPECT_EQ(found[0]->values()[0]->op, detail::Op::fma);
}

TEST(Meaning, ReadThatIsCertainToBeOutOfRangeIsRefusedByEachBuildAndNoSooner) {
  const Tensor a = placeholder({8}, f32, "A");
  const Axis k = reduce_axis(9);
  const Tensor b = compute({}, [&] { return sum(a(k), {k}); }, "B");
  Schedule s({b});
  s.cache_read(a, "local", {b});
  s.rfactor(s.cache_write(b, "local"), k);
  auto_schedule(s);
  EXPECT_REFUSED(infer_bound(s), here(-5), "B reads A(8)");
  EXPECT_REFUSED(lower(s, {a, b}), here(-6), "B reads A(8)");
}

TEST(Meaning, FailedCheckReadsTheSameUnderEverySchedule) {
  const Tensor a = placeholder({8}, f32, "A"), x = placeholder({6}, i32, "X");
  const Axis k = reduce_axis(6);
  const Tensor b = compute({}, [&] { return sum(a(x(k)), {k}); }, "B");
  const std::string line = here(-1);
  const Given given{.inputs = {{x, vector_of(i32, {0, 1, 2, 3, 9, 5})}}};
  Schedule s({b});
  s.pack(a, a.axis(0), 16, {b});
  const Tensor cache = s.cache_write(b, "local");
  s.rfactor(cache, s[cache].split(k, 4).first);
  EXPECT_REFUSED(result_of(s, {a, x, b}, given), line, "B reads A(9), which is out of range: its shape is (8)");
}

// The ranges of the last tile would read `lengths` past its end.
TEST(Meaning, RfactorReadsNoRangeInATail) {
  const Tensor a = placeholder({5, 4}, i32, "A"), lengths = placeholder({5}, i32, "lengths");
  const Axis row = reduce_axis(5), column = reduce_axis(lengths(row));
  const Tensor b = compute({}, [&] { return sum(a(row, column), {row, column}); }, "B");
  Schedule s({b});
  s.rfactor(b, s[b].split(row, 4).first);
  EXPECT_TRUE(matches_reference(s, {a, lengths, b}, {.inputs = {{lengths, vector_of(i32, {4, 0, 2, 3, 1})}}}));
}

// 1 + 2^-12 squared has a last bit that only a fused multiply-add keeps.
TEST(Meaning, PartialsFuseTheProductsThatTheSumDoes) {
  const Tensor a = constant(vector_of(f32, {-1, 1 + 0x1p-12, 0, 0})),
               w = constant(vector_of(f32, {1, 1 + 0x1p-12, 0, 0}));
  const Axis k = reduce_axis(4);
  const Tensor dot = compute({}, [&] { return sum(a(k) * w(k), {k}); });
  Schedule factored({dot});
  factored.rfactor(dot, factored[dot].split(k, 2).first);
  EXPECT_EQ(occurrences(printed(lower(factored, {dot})), "fma("), 1);
  EXPECT_EQ(result_of(factored, {dot}), result_of(Schedule({dot}), {dot}));
}

}  // namespace
}  // namespace taut::test
