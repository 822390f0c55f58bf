// The types of expressions, their spelling in C++, and how they print.
#include <algorithm>
#include <unordered_set>

#include "tests/support/testing.h"

namespace taut::test {
namespace {

using enum DType;

Expr of_type(DType type) { return placeholder({}, type, "x")(); }

TEST(Typing, AxesAndSizesAreI64) {
  EXPECT_EQ(size_var().dtype(), i64);
  EXPECT_EQ(Expr(reduce_axis(4)).dtype(), i64);
  EXPECT_EQ(compute({4}, [](Expr i) { return i; }).dtype(), i64);
}

TEST(Typing, NumberTakesTheTypeOfWhatItMeets) {
  for (const DType type : {i8, i16, i32, i64, u8, u16, u32, u64, f16, bf16, f32, f64}) {
    EXPECT_EQ((of_type(type) + 1).dtype(), type);
    EXPECT_EQ(max(int64_t{2}, of_type(type)).dtype(), type);
  }
  EXPECT_EQ((0.5 * of_type(f16)).dtype(), f16);
  EXPECT_EQ((of_type(f64) * 0.5F).dtype(), f64);
}

TEST(Typing, NumbersInsideSelectTakeTheTypeOfWhatTheSelectMeets) {
  const Expr bit = select(of_type(boolean), 1, 0);
  EXPECT_EQ((bit * of_type(f16)).dtype(), f16);
  EXPECT_EQ((of_type(u8) + (bit + 2)).dtype(), u8);
  EXPECT_REFUSED(select(of_type(boolean), 300, 0) + of_type(u8), "300", "u8");
}

TEST(Typing, NumberThatMeetsNothingKeepsItsCppType) {
  EXPECT_EQ(compute({2}, [](Expr) { return 1; }).dtype(), i32);
  EXPECT_EQ(compute({2}, [](Expr) { return uint8_t{1}; }).dtype(), u8);
  EXPECT_EQ(compute({2}, [](Expr) { return 1.0F; }).dtype(), f32);
  EXPECT_EQ(compute({2}, [](Expr) { return true; }).dtype(), boolean);
  EXPECT_EQ(compute({2}, [](Expr i) { return select(i < 1, 1.0, 0); }).dtype(), f64);
}

TEST(Typing, FloatingNumberBesideAnIntegerIsRefused) {
  EXPECT_REFUSED(of_type(i32) * 0.5, here(), "0.5", "i32", "hint");
  EXPECT_REFUSED(1.0 < size_var(), here(), "i64");
}

TEST(Typing, NumberThatDoesNotFitIsRefused) {
  EXPECT_EQ((of_type(u8) + 255).dtype(), u8);
  EXPECT_REFUSED(of_type(u8) + 256, here(), "256", "u8");
  EXPECT_REFUSED(of_type(u64) == -1, here(), "-1", "u64");
  EXPECT_REFUSED(of_type(i64) + UINT64_MAX, here(), "18446744073709551615");
  EXPECT_REFUSED(of_type(f16) + 100'000, here(), "f16");
}

TEST(Typing, IntegersWidenWhereNothingIsLost) {
  EXPECT_EQ((of_type(i8) + of_type(i32)).dtype(), i32);
  EXPECT_EQ((of_type(u16) * of_type(u8)).dtype(), u16);
  EXPECT_EQ(min(of_type(u32), of_type(i64)).dtype(), i64);
  EXPECT_EQ(select(of_type(boolean), of_type(u8), of_type(i16)).dtype(), i16);
}

TEST(Typing, OtherMixesNeedACast) {
  EXPECT_REFUSED(of_type(i32) + of_type(u32), here(), "i32", "u32", "cast");
  EXPECT_REFUSED(of_type(u64) < of_type(i8), here(), "cast");
  EXPECT_REFUSED(of_type(f32) * of_type(f64), here(), "cast");
  EXPECT_REFUSED(of_type(f16) - of_type(bf16), here(), "cast");
  EXPECT_REFUSED(of_type(f32) + of_type(i8), here(), "cast");
  EXPECT_REFUSED(of_type(boolean) + 1, here(), "boolean");
  EXPECT_REFUSED(exp(of_type(i32)), here(), "float");
}

TEST(Typing, ConditionsAreBoolean) {
  EXPECT_EQ((of_type(f32) < 1 || !of_type(boolean)).dtype(), boolean);
  EXPECT_REFUSED(select(of_type(i32), 1, 0), here(), "boolean");
  EXPECT_REFUSED(of_type(boolean) && of_type(u8), here(), "boolean");
  EXPECT_REFUSED(!of_type(f32), here(), "boolean");
}

TEST(Typing, IndexOrExtentMayHaveAnyIntegerType) {
  const Tensor a = placeholder({cast(u8, 200)}, f32);
  EXPECT_EQ(a.shape()[0].as_int(), 200);
  for (const DType type : {i8, i16, i32, i64, u8, u16, u32, u64}) EXPECT_EQ(a(of_type(type)).dtype(), f32);
  EXPECT_REFUSED(a(of_type(f32)), here(), "integer");
  EXPECT_REFUSED(placeholder({2.5}, f32), here(), "integer");
}

TEST(Constants, AsIntGivesOnlyIntegerConstants) {
  EXPECT_EQ((Expr(6) * 7).as_int(), 42);
  EXPECT_EQ(size_var().as_int(), std::nullopt);
  EXPECT_EQ(Expr(2.0).as_int(), std::nullopt);
  EXPECT_EQ(Expr(UINT64_MAX).as_int(), std::nullopt);
}

TEST(Constants, FoldAsTheyWouldRun) {
  EXPECT_EQ((cast(i32, -7) / 2).as_int(), -4);
  EXPECT_EQ((cast(i32, -7) % 2).as_int(), 1);
  EXPECT_EQ((cast(i32, 7) % -2).as_int(), -1);
  EXPECT_EQ((cast(i32, 7) / 0).as_int(), 0);
  EXPECT_EQ((lowest(i64) / -1).as_int(), INT64_MIN);
  EXPECT_EQ((highest(i8) + 1).as_int(), -128);
  EXPECT_EQ(cast(u8, 257).as_int(), 1);
}

TEST(Spelling, ShapeIsABraceListOrAVector) {
  EXPECT_EQ(placeholder({4, 4}, f32).rank(), 2);
  EXPECT_EQ(placeholder({}, f32).rank(), 0);
  EXPECT_EQ(placeholder(std::vector<int64_t>{1, 2, 3}, f32).rank(), 3);
  EXPECT_EQ(placeholder(std::vector<Expr>{size_var()}, f32).rank(), 1);
  EXPECT_THAT(Array(placeholder({4, 5}, f32).shape(), f32).shape(), ElementsAre(4, 5));
}

TEST(Spelling, NameIsAnyStringAndNeverANumber) {
  EXPECT_EQ(reduce_axis(5, "r").name(), "r");
  EXPECT_EQ(reduce_axis(5, std::string("r")).name(), "r");
  EXPECT_EQ(reduce_axis(5, 0, std::string_view("r")).name(), "r");
  const Axis from_five = reduce_axis(5, 0);
  EXPECT_THAT(numbers_of(reference_of(compute({}, [&] { return sum(1, {from_five}); }))), ElementsAre(0));
}

TEST(Spelling, FunctionTakesExprsOrOneVector) {
  const Tensor a = placeholder({2, 3}, i32);
  const Tensor by_exprs = compute({2, 3}, [&](Expr i, const Expr& j) { return a(i, j); });
  const Tensor by_vector = compute({2, 3}, [&](const std::vector<Expr>& i) { return a(i); });
  EXPECT_EQ(numbers_of(reference_of(by_exprs)), numbers_of(reference_of(by_vector)));
}

TEST(Handles, EqualityBuildsAnExprAndIdentityIsSameAs) {
  static_assert(!std::is_constructible_v<bool, Expr>);
  const Expr n = size_var("n");
  EXPECT_EQ((n == size_var("n")).dtype(), boolean);
  EXPECT_TRUE(n.same_as(Expr(n)));
  EXPECT_FALSE(n.same_as(size_var("n")));
}

TEST(Handles, AreKeysByIdentity) {
  const std::vector<Tensor> pair = compute_tuple({2}, [](Expr i) { return Tuple{i, -i}; });
  EXPECT_EQ((std::unordered_set<Tensor>{pair[0], pair[1], pair[0]}).size(), 2);
  EXPECT_EQ((std::unordered_set<Axis>{pair[0].axis(0), pair[1].axis(0), reduce_axis(2)}).size(), 2);
}

TEST(Handles, NullOnesThrowWhenUsed) {
  EXPECT_FALSE(Tensor().defined());
  EXPECT_REFUSED(Tensor().shape(), "null");
  EXPECT_REFUSED(Expr() + 1, here(), "null");
  EXPECT_REFUSED(sum(1, {Axis()}), here(), "null");
  EXPECT_REFUSED(infer_bound(Schedule()), "null");
  EXPECT_REFUSED(Kernel().run({}), "null");
}

TEST(Printing, UsesOnlyTheParenthesesThatAreNeeded) {
  const Tensor a = placeholder({9}, f32, "A");
  const Expr x = a(0);
  const Expr y = a(1);
  EXPECT_EQ(printed((x + y) * x), "(A(0) + A(1)) * A(0)");
  EXPECT_EQ(printed(x - y - x * 2), "A(0) - A(1) - A(0) * 2.0");
  EXPECT_EQ(printed(x - (y - x)), "A(0) - (A(1) - A(0))");
  EXPECT_EQ(printed(select(x < y, cast(i32, x), 3)), "select(A(0) < A(1), i32(A(0)), 3)");
}

TEST(Printing, TellsVariablesOfOneNameApart) {
  EXPECT_EQ(printed(size_var("n") / size_var("n") < 3).substr(0, 7), "n / n_2");
}

TEST(Printing, WritesASharedPartOnce) {
  Expr e = of_type(f32);
  for (int doubling = 0; doubling < 60; ++doubling) e = e + e;
  EXPECT_LT(printed(e).size(), 5'000);
}

TEST(Definition, ChecksItsShape) {
  EXPECT_EQ(placeholder({3, 0}, f32).shape()[1].as_int(), 0);
  EXPECT_REFUSED(placeholder({3, -1}, f32, "A"), here(), "A", "negative");
  EXPECT_REFUSED(placeholder({of_type(i64)}, f32), here(), "data");
}

TEST(Definition, ChecksTheNumberOfIndices) {
  const Tensor a = placeholder({2, 3}, f32, "A");
  EXPECT_REFUSED(a(0), here(), "A", "rank 2", "(2, 3)");
  EXPECT_REFUSED(compute({2, 3}, [](Expr i) { return i; }, "B"), here(), "B", "2 axes");
  EXPECT_REFUSED(a.axis(2), here(), "A");
  EXPECT_REFUSED(a.reduce_axis(0), here(), "A");
}

TEST(Definition, RefusesAnAxisThatIsNotItsOwn) {
  const Tensor a = placeholder({4}, f32, "A");
  const Axis k = reduce_axis(4, "k");
  EXPECT_REFUSED(compute({4}, [&](Expr) { return a(k); }, "B"), here(), "B", "k", "reduce over it");
  EXPECT_REFUSED(compute({4}, [&](Expr) { return a(a.axis(0)); }), here(), "not one of its axes");
}

TEST(Definition, ReductionIsOverDistinctReductionAxes) {
  const Tensor a = placeholder({4}, f32);
  const Axis k = reduce_axis(4, "k");
  EXPECT_REFUSED(sum(a(k), {k, k}), here(), "twice");
  EXPECT_REFUSED(sum(a(0), {a.axis(0)}), here(), "not a reduction axis");
}

TEST(Definition, ReductionHasTheTypeThatItsOptionsChoose) {
  const Axis k = reduce_axis(4);
  EXPECT_EQ(sum(of_type(f16), {k}).dtype(), f16);
  EXPECT_EQ(sum(of_type(u8), {k}, {.accumulator = i32}).dtype(), i32);
  EXPECT_EQ(sum(of_type(f32), {k}, {.accumulator = f64, .result = f32}).dtype(), f32);
}

TEST(Definition, ReducerMustMatchItsValues) {
  const Axis k = reduce_axis(4);
  const Reducer pairs = Reducer::of_tuples({0, 0}, [](const Tuple& state, const Tuple&) { return state; });
  const Reducer widening(0, [](Expr state, Expr value) { return cast(f64, state + value); });
  EXPECT_REFUSED(reduce_tuple(pairs, {of_type(f32)}, {k}), here(), "2 members", "1 values");
  EXPECT_REFUSED(reduce(widening, of_type(f32), {k}), here(), "f32", "f64");
}

TEST(Definition, ConstantKeepsItsOwnCopy) {
  const Array values = vector_of(i32, {1, 2});
  const Tensor table = constant(values);
  values.values<int32_t>()[0] = 7;
  EXPECT_THAT(numbers_of(reference_of(table)), ElementsAre(1, 2));
}

}  // namespace
}  // namespace taut::test

// Outside namespace taut, as a script is.
TEST(Spelling, MinMaxAndClampWinOverThoseOfStd) {
  using namespace std;
  using namespace taut;
  using namespace taut::test;
  const Expr n = size_var("n");
  const Expr m = size_var("m");
  const Axis j = reduce_axis(4, "j");
  const Axis k = reduce_axis(4, "k");
  EXPECT_THAT(printed(min(n, m)), HasSubstr("min("));
  EXPECT_THAT(printed(max(j, k)), HasSubstr("max("));
  EXPECT_THAT(printed(clamp(n, m, m + 9)), HasSubstr("max("));
  EXPECT_EQ(printed(min(k, 3) + max(2, j) + max(n, k)), "min(k, 3) + max(2, j) + max(n, k)");
  EXPECT_EQ(printed(clamp(k, 0, n)), "min(max(k, 0), n)");
  EXPECT_EQ(min(1, 2), 1);
}
