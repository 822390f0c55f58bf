// What programs mean, and that lowering keeps it.
#include <atomic>
#include <cmath>

#include "tests/support/testing.h"

namespace {
std::atomic<int> calls;
}

extern "C" float taut_test_counted_twice(float x) {
  ++calls;
  return 2 * x;
}

namespace taut::test {
namespace {

using enum DType;

Schedule vectorized(const Tensor& t) {
  Schedule s({t});
  s[t].vectorize(s[t].split(t.axis(t.rank() - 1), 8).second);
  return s;
}

TEST(Arguments, ListEveryInputAndOutputOnce) {
  const Chain chain({4});
  const Schedule s({chain.c});
  EXPECT_REFUSED(lower(s, {chain.c}), here(), "A", "hint");
  EXPECT_REFUSED(lower(s, {chain.a}), here(), "C", "hint");
  EXPECT_REFUSED(lower(s, {chain.a, chain.c, chain.a}), here(), "A", "twice");
  EXPECT_REFUSED(build(s, {chain.a, chain.b, chain.c}), here(), "B");
}

TEST(Sizes, MustStandAloneInSomeArgument) {
  const Tensor a = placeholder({size_var("half") * 2}, f32, "A");
  const Tensor b = copy_of(a, "B");
  EXPECT_REFUSED(lower(Schedule({b}), {a, b}), here(), "half");
}

TEST(Sizes, ZeroIsLegalAndANegativeExtentIsAnError) {
  const Expr n = size_var("n");
  const Tensor a = placeholder({n}, f32, "A");
  const Tensor total = row_sums(window_sums(a, 3, "windows"), "total");
  const Schedule s({total});
  EXPECT_THAT(result_of(s, {a, total}, {.sizes = {{n, 2}}}), ElementsAre(0));
  EXPECT_REFUSED(result_of(s, {a, total}, {.sizes = {{n, 1}}}), "windows", "negative");
}

TEST(Sizes, EmptyReductionGivesItsIdentity) {
  const Tensor a = placeholder({2, 0}, f32, "A");
  const Axis k = reduce_axis(0);
  const Tensor largest = compute({2}, [&](Expr i) { return reduce_max(a(i, k), {k}); });
  EXPECT_THAT(result_of(Schedule({largest}), {a, largest}), ElementsAre(-INFINITY, -INFINITY));
}

TEST(Reads, CertainToLeaveTheTensorAreRefusedBeforeAnythingRuns) {
  const Tensor a = placeholder({8}, f32, "A");
  const auto lower_shifted = [&](int shift) {
    const Tensor b = compute({8}, [&](Expr i) { return a(i + shift); }, "B");
    lower(Schedule({b}), {a, b});
  };
  for (const int shift : {-1, 1, 100}) EXPECT_REFUSED(lower_shifted(shift), here(-3), "A");
}

TEST(Reads, NotProvedInsideAreCheckedWhenTheyRun) {
  const Tensor a = placeholder({size_var("n")}, f32, "A");
  const Tensor b = compute({20}, [&](Expr i) { return a(i); });
  for (const Schedule& s : {Schedule({b}), vectorized(b)}) {
    EXPECT_TRUE(matches_reference(s, {a, b}, {.inputs = {{a, counting(f32, {20})}}}));
    EXPECT_REFUSED(result_of(s, {a, b}, {.inputs = {{a, counting(f32, {19})}}}), "A", "19");
  }
}

TEST(Reads, OfAStageAreCheckedWhereverItIsComputed) {
  const Tensor table = compute({10}, [](Expr i) { return i * i; }, "table");
  const Tensor places = placeholder({3}, i64, "places");
  const Tensor picked = compute({3}, [&](Expr i) { return table(places(i)); });
  std::vector<Schedule> schedules(3, Schedule({picked}));
  schedules[1][table].compute_inline();
  schedules[2][table].compute_at(schedules[2][picked], picked.axis(0));
  for (const Schedule& s : schedules) {
    const auto pick = [&](double last) {
      return result_of(s, {places, picked}, {.inputs = {{places, vector_of(i64, {9, 0, last})}}});
    };
    EXPECT_THAT(pick(4), ElementsAre(81, 0, 16));
    EXPECT_REFUSED(pick(-1), "table", "-1");
    EXPECT_REFUSED(pick(0x1p32 + 1), "table", "4294967297");
  }
}

TEST(Reads, OnTheSideNotTakenDoNotHappen) {
  const Tensor a = placeholder({20}, i32, "A");
  const Tensor places = placeholder({21}, i32, "places");
  const Tensor b = compute({21}, [&](Expr i) {
    const Expr at = places(i);
    return select((at >= 0 && at < 20 && a(at) > 0) || i == 20 || a(i) < 0, 1, select(at % 20 == at, a(at), 2));
  });
  EXPECT_TRUE(matches_reference(Schedule({b}), {a, places, b}));
  EXPECT_TRUE(matches_reference(vectorized(b), {a, places, b}));
}

TEST(Reads, OutsideTheConditionOfAReductionDoNotHappen) {
  const Tensor a = placeholder({10}, i32, "A");
  const Axis k = reduce_axis(-2, 3);
  const Tensor b = compute({10}, [&](Expr i) { return sum(a(i + k), {k}, {.where = i + k >= 0 && i + k < 10}); });
  EXPECT_TRUE(matches_reference(vectorized(b), {a, b}));
}

TEST(Require, ThrowsItsMessageWithTheDetails) {
  const Tensor a = placeholder({11}, i32, "A");
  const Tensor b = compute({11}, [&](Expr i) { return require(a(i) < 19, a(i), "{{{}}} is {}", {i, a(i)}); });
  EXPECT_REFUSED(result_of(vectorized(b), {a, b}, {.inputs = {{a, counting(i32, {11}, 9)}}}), here(-1), "{10} is 19");
  EXPECT_TRUE(matches_reference(vectorized(b), {a, b}, {.inputs = {{a, counting(i32, {11})}}}));
  EXPECT_REFUSED(require(a(0) < 1, 0, "{} and {}", {a(0)}), here(), "2 fields");
}

TEST(Integers, WrapOutsideIndices) {
  const Tensor a = placeholder({4}, i64, "A");
  const Tensor b =
      compute({4}, [&](Expr i) { return a(i) * 4 / 4 + cast(i64, a(i) + 1 > a(i)) + (i + 1) * INT64_MAX / INT64_MAX; });
  const Given extremes{.inputs = {{a, vector_of(i64, {INFINITY, -INFINITY, 0x1p62, 5})}}};
  EXPECT_TRUE(matches_reference(Schedule({b}), {a, b}, extremes));
}

// (1 + e)(1 - e) - 1 is 0 if the product is rounded, and -e * e if it is fused.
class Fusion : public ::testing::Test {
 protected:
  Tensor a = placeholder({11}, f32, "A");
  Given given{.inputs = {{a, filled(f32, {11}, 0x1p-13)}}};

  Expr product(const Expr& i) const { return (1 + a(i)) * (1 - a(i)); }
};

TEST_F(Fusion, IsAlikeInScalarVectorAndTailCodeAndAbsentWhenStrict) {
  const Tensor b = compute({11}, [&](Expr i) { return product(i) - 1; });
  const double scalar = result_of(Schedule({b}), {a, b}, given)[0];
  EXPECT_THAT(result_of(vectorized(b), {a, b}, given), Each(scalar));
  EXPECT_THAT(result_of(vectorized(b), {a, b}, given, {.strict_floats = true}), Each(0));
}

TEST_F(Fusion, DoesNotComeFromInlining) {
  const Tensor products = compute({11}, [&](Expr i) { return product(i); });
  const Tensor b = compute({11}, [&](Expr i) { return products(i) - 1; });
  const Schedule s = vectorized(b);
  s[products].compute_inline();
  EXPECT_THAT(result_of(s, {a, b}, given), Each(0));
}

TEST(ExternCalls, HappenOncePerElementAndAreNeverHoistedOrMerged) {
  const auto twice = [](const Expr& x) { return call_extern(f32, "taut_test_counted_twice", {x}); };
  const Tensor b =
      compute({3, 11}, [&](Expr i, Expr) { return twice(1.0F) + twice(1.0F) + select(i < 1, twice(1.0F), 2); });
  for (const Schedule& s : {Schedule({b}), vectorized(b)}) {
    calls = 0;
    EXPECT_THAT(result_of(s, {b}), Each(6));
    EXPECT_EQ(calls, 2 * 33 + 11);
  }
}

TEST(ExternCalls, AgreeWithTheProfileOnHowMuchIsComputed) {
  const Tensor a = placeholder({22}, f32, "A");
  const Tensor p = compute({22}, [&](Expr i) { return call_extern(f32, "taut_test_counted_twice", {a(i)}); }, "P");
  const Tensor c = window_sums(p, 3, "C");
  const Schedule s({c});
  s[p].compute_at(s[c], s[c].split(c.axis(0), 8).first).vectorize(p.axis(0));
  calls = 0;
  EXPECT_EQ(evaluations_of(s, {a, c}, p), 10 + 10 + 6);
  EXPECT_EQ(calls, 10 + 10 + 6);
  EXPECT_TRUE(matches_reference(s, {a, c}));
}

TEST(ExternStages, SeeWholeArraysWhateverIsReadOfThem) {
  const auto [a, b, unused] = Chain({size_var("n"), 5});
  const Tensor reversed = extern_stage(b.shape(), {f32}, {b}, reverse_elements)[0];
  const Tensor column = compute({b.shape()[0]}, [&](Expr i) { return reversed(i, 1); });
  EXPECT_TRUE(matches_reference(Schedule({column}), {a, column}));
}

class Scatter : public ::testing::Test {
 protected:
  Tensor places = placeholder({3}, i64, "places");

  std::vector<double> scattered(const std::vector<double>& at, const ScatterOptions& options = {}) {
    const Tensor zeros = compute({4}, [](Expr) { return int64_t{0}; });
    const Tensor result = scatter(zeros, {3}, [&](Expr u) { return Update{{places(u)}, u + 1}; }, options, "result");
    return result_of(Schedule({result}), {places, result}, {.inputs = {{places, vector_of(i64, at)}}});
  }
};

TEST_F(Scatter, LastUpdateWinsUnlessTheyCombine) {
  EXPECT_THAT(scattered({1, 1, 2}), ElementsAre(0, 2, 3, 0));
  EXPECT_THAT(scattered({1, 1, 2}, {.combine = std::plus<>()}), ElementsAre(0, 3, 3, 0));
}

TEST_F(Scatter, IndexOutOfRangeIsAnError) {
  EXPECT_REFUSED(scattered({0, 4, 0}), "result", "4");
  EXPECT_REFUSED(scattered({0, 0, 0x1p40}), "result", "1099511627776");
}

TEST(Checked, ProfileListsTheStagesThatAreNotInlinedAndAddsUpCalls) {
  const auto [a, b, c] = Chain({6, 7});
  const Tensor d = row_sums(c, "D");
  const Schedule s({d});
  s[b].compute_inline();
  s[c].parallel(c.axis(0));
  const Kernel kernel = build(s, {a, d}, {.checked = true});
  for (int call = 0; call < 2; ++call) kernel.run(arrays_for({a, d}));
  EXPECT_THAT(kernel.profile(), ElementsAre(::testing::FieldsAre("C", 84, ::testing::Gt(0)),
                                            ::testing::FieldsAre("D", 12, ::testing::Gt(0))));
  EXPECT_REFUSED(build(s, {a, d}).profile(), here(), "checked");
}

}  // namespace
}  // namespace taut::test
