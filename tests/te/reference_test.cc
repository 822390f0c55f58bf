// Everything else is compared with the reference evaluator, so it is compared with values worked out by hand.
#include <cmath>

#include "tests/support/testing.h"

namespace taut::test {
namespace {

using enum DType;

std::vector<double> mapped(DType type, const std::vector<double>& numbers, const std::function<Expr(Expr)>& function) {
  const Tensor a = constant(vector_of(type, numbers));
  return numbers_of(reference_of(compute(a.shape(), [&](Expr i) { return function(a(i)); })));
}

TEST(Reference, IntegersWrapAndDivideTowardMinusInfinity) {
  EXPECT_THAT(mapped(i8, {127, -128}, [](Expr x) { return x * 2; }), ElementsAre(-2, 0));
  EXPECT_THAT(mapped(i8, {2, -2, 0, -1}, [](Expr x) { return -128 / x; }), ElementsAre(-64, 64, 0, -128));
  EXPECT_THAT(mapped(i32, {3, -3, 0}, [](Expr x) { return -7 % x; }), ElementsAre(2, -1, 0));
  EXPECT_THAT(mapped(u64, {0, 2}, [](Expr x) { return x - 1 > 5; }), ElementsAre(1, 0));
}

TEST(Reference, FloatsBecomeIntegersByTruncatingAndSaturating) {
  EXPECT_THAT(mapped(f32, {-1.9, 1.9, 1e9, -INFINITY, NAN}, [](Expr x) { return cast(i8, x); }),
              ElementsAre(-1, 1, 127, -128, 0));
  EXPECT_THAT(mapped(f32, {0.25, 0, NAN}, [](Expr x) { return cast(boolean, x); }), ElementsAre(1, 0, 1));
}

TEST(Reference, HalfFloatsRoundToNearestEven) {
  EXPECT_THAT(mapped(f16, {2048, 2050}, [](Expr x) { return x + 1; }), ElementsAre(2048, 2052));
  EXPECT_THAT(mapped(bf16, {256, 258}, [](Expr x) { return x + 1; }), ElementsAre(256, 260));
  EXPECT_THAT(mapped(f64, {65519, 65520, 0x1p-25, 0x3p-25}, [](Expr x) { return cast(f16, x); }),
              ElementsAre(65504, INFINITY, 0, 0x1p-23));
  EXPECT_THAT(vector_of(f16, {1, -2, 0, 0x1p-24}).values<uint16_t>(), ElementsAre(0x3c00, 0xc000, 0, 1));
}

TEST(Reference, FailsOnlyWhereAFailedReadIsNeeded) {
  const Tensor a = constant(vector_of(i32, {5, 6}), "A");
  const Tensor beyond = compute({3}, [&](Expr i) { return a(i); });
  const Tensor guarded = compute({3}, [&](Expr i) { return select(i < 2 && a(i) > 5, a(i), 0); });
  const Tensor within = compute({2}, [&](Expr i) { return beyond(i); });

  EXPECT_REFUSED(reference_of(beyond), "A");
  EXPECT_THAT(numbers_of(reference_of(guarded)), ElementsAre(0, 6, 0));
  EXPECT_FALSE(evaluate_reference({guarded}).may_fail);
  EXPECT_THAT(numbers_of(reference_of(within)), ElementsAre(5, 6));
  EXPECT_TRUE(evaluate_reference({within}).may_fail);
}

TEST(Reference, ReducesInOrderWhereTheConditionHolds) {
  const Expr n = size_var();
  const Reducer digits(0, [](Expr number, Expr digit) { return number * 10 + digit; });
  const Tensor b = compute({n}, [&](Expr i) {
    const Axis k = reduce_axis(1, i + 2);
    return reduce(digits, k, {k}, {.where = k != 2});
  });
  EXPECT_THAT(numbers_of(reference_of(b, {.sizes = {{n, 4}}})), ElementsAre(1, 1, 13, 134));
}

TEST(Reference, ScattersInOrder) {
  const Tensor places = constant(vector_of(i32, {1, 1, 2}));
  const auto update = [&](Expr u) { return Update{{places(u)}, u + 1}; };
  const Tensor zeros = constant(Array({4}, i64));
  EXPECT_THAT(numbers_of(reference_of(scatter(zeros, {3}, update))), ElementsAre(0, 2, 3, 0));
  EXPECT_THAT(numbers_of(reference_of(scatter(zeros, {3}, update, {.combine = std::plus<>()}))),
              ElementsAre(0, 3, 3, 0));
  EXPECT_REFUSED(reference_of(scatter(constant(Array({2}, i64)), {3}, update)), "outside");
}

TEST(Reference, ComparisonNoticesOneWrongElement) {
  EXPECT_EQ(first_difference(counting(f32, {2, 2}), array_of(f32, {2, 2}, {0, 1, 2.5, 3})),
            "has 2 at (1, 0), and should have 2.5");
  EXPECT_EQ(first_difference(vector_of(f32, {NAN, -0.0, 100}), vector_of(f32, {NAN, 0, 100.5}), 0.01), std::nullopt);
  EXPECT_NE(first_difference(vector_of(f32, {NAN}), vector_of(f32, {1}), 0.01), std::nullopt);
}

}  // namespace
}  // namespace taut::test
