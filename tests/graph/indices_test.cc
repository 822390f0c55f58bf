#include <cmath>
#include <random>

#include "tests/support/operators.h"

namespace taut::test {
namespace {

using enum DType;

std::string range_of(const Tensor& tensor) {
  const auto [low, high] = graph::value_range(tensor);
  return printed(cast(i64, low)) + " to " + printed(cast(i64, high));
}

Tensor wrapped(const Tensor& i, const Expr& extent) { return op::where(op::less(i, 0), op::add(i, extent), i); }
Tensor simplified(const Tensor& tensor) { return graph::simplify_indices({tensor})[0]; }
Tensor narrowed(const Tensor& tensor) { return graph::narrow_indices({tensor})[0]; }

// The operators that give i64.
std::vector<std::string> wide_operators(const std::vector<Tensor>& outputs) {
  std::vector<std::string> names;
  for (const Tensor& tensor : graph::tensors(outputs)) {
    if (tensor.dtype() == i64) names.push_back(operation_of(tensor).name);
  }
  return names;
}

int checks_in(const Tensor& output, std::vector<Tensor> arguments) {
  arguments.push_back(output);
  return occurrences(printed(lower(Schedule({output}), arguments)), "check(");
}

TEST(ValueRange, FollowsFromEachKindOfSource) {
  const Tensor x = placeholder({4, 10}, f32), any = placeholder({4}, i32), best = op::argmax(x, 1);
  EXPECT_EQ(range_of(best), "0 to 9");
  EXPECT_EQ(range_of(op::argmin(placeholder({size_var("n")}, f32), 0)), "0 to n - 1");
  EXPECT_EQ(range_of(op::topk(x, 2, 0).second), "0 to 3");
  EXPECT_EQ(range_of(list({3, -2, 7}, i16)), "-2 to 7");
  EXPECT_EQ(range_of(op::cast(placeholder({4}, u8), i64)), "0 to 255");
  EXPECT_EQ(range_of(op::clip(any, -1, 5)), "-1 to 5");
  EXPECT_EQ(range_of(op::cast(op::clip(x, 0, 6.5), i32)), "0 to 6");
  EXPECT_EQ(range_of(op::subtract(op::multiply(best, 3), 1)), "-1 to 26");
  EXPECT_EQ(range_of(op::mod(any, 7)), "0 to 6");
  EXPECT_EQ(range_of(op::declare_range(any, 2, 8)), "2 to 8");
  EXPECT_EQ(range_of(op::reduce_max(op::gather(op::transpose(best), any))), "0 to 9");
  EXPECT_EQ(range_of(wrapped(op::cast(op::declare_range(any, -5, 4), i64), 5)), "0 to 4");
  EXPECT_REFUSED(graph::value_range(x), here(), "of type f32");
}

TEST(ValueRange, IsTheWholeTypeWhereArithmeticMayWrap) {
  EXPECT_EQ(range_of(op::add(op::clip(placeholder({4}, i8), 0, 100), 28)), "-128 to 127");
  EXPECT_EQ(range_of(op::abs(placeholder({4}, i8))), "-128 to 127");
  EXPECT_EQ(graph::value_range(op::add(op::relu(placeholder({4}, i64)), 1)).min.as_int(), INT64_MIN);
}

TEST(IndexPasses, AGatherAfterArgmaxLosesItsWrapItsChecksAndAllI64) {
  const Tensor scores = placeholder({16, 37, 37}, f32), table = placeholder({16, 1, 1369}, f32);
  Array values = random_array(f32, {16, 37, 37}, 1);
  std::ranges::fill(values.values<float>().first(1369), NAN);
  std::ranges::fill(values.values<float>().subspan(1369, 1369), -INFINITY);
  values.values<float>()[(3 * 1369) - 1] = NAN;
  const Given given{{{scores, values}, {table, counting(f32, {16, 1, 1369})}}};
  for (const DType type : {i32, i64}) {
    const Tensor best = op::argmax(op::batch_flatten(scores), 1, {.keep_dims = true, .index_type = type});
    const Tensor before = op::gather_elements(op::squeeze(table, {1}), wrapped(op::cast(best, i64), 1369), 1);
    const Tensor after = narrowed(simplified(before));
    EXPECT_THAT(operators_of({after}), ElementsAre("squeeze", "batch_flatten", "argmax", "gather_elements"));
    EXPECT_THAT(wide_operators({after}), ElementsAre());
    EXPECT_THAT(wide_operators({narrowed(before)}), ElementsAre());
    EXPECT_EQ(checks_in(after, {scores, table}), 0);
    EXPECT_THAT(printed(lower(Schedule({after}), {scores, table, after})), Not(HasSubstr("+ 1369")));
    const Numbers results = numbers(after, given);
    EXPECT_EQ(results, numbers(before, given));
    EXPECT_THAT(std::span(results).first(3), ElementsAre(0, 1369, (3 * 1369) - 1));
  }
}

TEST(IndexPasses, SymbolicSizesLeaveOnlyTheCheckThatTheyFit) {
  const Expr n = size_var("n");
  const Tensor x = placeholder({2, n}, f32);
  const Tensor best = op::argmax(x, 1, {.keep_dims = true});
  const Tensor guarded = op::where(op::less(best, n), wrapped(best, n), 0);
  const Tensor after = narrowed(simplified(op::gather_elements(x, guarded, 1)));
  EXPECT_THAT(operators_of({after}), ElementsAre("argmax", "gather_elements"));
  EXPECT_THAT(wide_operators({after}), ElementsAre());
  EXPECT_THAT(printed(lower(Schedule({after}), {x, after})), Not(HasSubstr("out of range")));
  EXPECT_THAT(numbers(after, {{{x, counting(f32, {2, 3})}}}), ElementsAre(2, 5));
}

TEST(SimplifyIndices, TheWrapOfAnUnknownIndexStaysUntilItsRangeIsDeclared) {
  const Tensor at = placeholder({2}, i64, "at");
  const Tensor unknown = narrowed(simplified(op::gather(ramp({5}), wrapped(at, 5))));
  EXPECT_THAT(operators_of({unknown}), ElementsAre("less", "add", "where", "checked_cast", "gather"));
  EXPECT_GT(checks_in(unknown, {at}), 0);
  const Given given{{{at, vector_of(i64, {-1, 2})}}};
  EXPECT_THAT(numbers(unknown, given), ElementsAre(4, 2));

  const Tensor declared = simplified(op::gather(ramp({5}), wrapped(op::declare_range(at, 0, 4), 5)));
  EXPECT_THAT(operators_of({declared}), ElementsAre("declare_range", "gather"));
  EXPECT_REFUSED(numbers(declared, given), "at(0) is -1, outside its declared range");
}

TEST(SimplifyIndices, ReasonsAboutAnyOperator) {
  const Tensor x = placeholder({4, 10}, f32), y = placeholder({10}, f32);
  for (const DType type : {i16, i64}) {
    const Tensor i = op::argmin(x, 1, {.keep_dims = true, .index_type = type});
    const Tensor by_hand = compute(i.shape(), [&](Expr r, Expr c) { return select(i(r, c) > 9, 0, i(r, c)); });
    for (const Tensor& needless :
         {op::clip(i, 0, 9), op::mod(i, 10), op::mod(op::add(i, 10), 10), op::abs(i), op::relu(i), by_hand,
          op::declare_range(i, -1, 9), op::cast(op::cast(i, u8), type), op::add(i, op::divide(i, 10)),
          op::where(op::logical_and(op::greater_equal(i, 0), op::not_equal(i, 10)), i, -1)}) {
      EXPECT_TRUE(simplified(needless).same_as(i)) << graph::to_string({simplified(needless)});
    }
    for (const Tensor& needed : {op::clip(i, 0, 8), op::mod(i, 9), op::declare_range(i, 1, 9), op::identity(i),
                                 wrapped(op::subtract(i, 1), 10), op::cast(op::cast(i, boolean), type)}) {
      EXPECT_TRUE(simplified(needed).same_as(needed)) << graph::to_string({needed});
    }
    EXPECT_THAT(operators_of({simplified(op::where(op::less(i, 10), y, x))}), ElementsAre("broadcast_to"));
    EXPECT_THAT(operators_of({simplified(op::checked_cast(i, u8))}), ElementsAre("argmin", "cast"));
  }
}

TEST(SimplifyIndices, KeepsChecksEvenWhereTheValueIsKnown) {
  const Tensor at = placeholder({1}, i32), sevens = op::full({3}, 7, i32);
  const Given given{{{at, vector_of(i32, {3})}}};
  EXPECT_REFUSED(numbers(simplified(op::gather(sevens, at)), given), "out of range");
  EXPECT_REFUSED(numbers(simplified(compute({1}, [&](Expr i) { return sevens(at(i)); })), given), "out of range");
  EXPECT_REFUSED(numbers(simplified(op::declare_range(at, 2, 2)), given), "declared range");
}

TEST(NarrowIndices, ComputesIndicesInI32FromTheirSources) {
  const Tensor x = ramp({2, 6});
  const Tensor best = op::flatten(op::topk(x, 1).second);
  const Tensor flat = op::add(op::multiply(op::arange(0, 2), 6), wrapped(op::subtract(best, list({6, 7}, i64)), 6));
  const Tensor after =
      narrowed(op::gather(op::flatten(x), op::gather(op::concat({flat, op::shape_of(x)}), list({1, 0, 3}, u8))));
  EXPECT_THAT(wide_operators({after}), ElementsAre());
  EXPECT_THAT(operators_of({after}), Not(::testing::Contains(HasSubstr("cast"))));
  EXPECT_THAT(numbers(after), ElementsAre(10, 5, 6));
  EXPECT_TRUE(narrowed(after).same_as(after));
}

TEST(NarrowIndices, LeavesInputsOutputsAndOtherIntegersAlone) {
  const Tensor table = placeholder({3}, i64), at = placeholder({2}, i64), best = op::argmax(ramp({2, 3}), 1);
  const Tensor counts = op::add(op::argmin(ramp({2, 3}), 1), 1);
  const std::vector<Tensor> after =
      graph::narrow_indices({best, counts, op::gather(table, best), op::gather(table, op::reshape(at, {2, 1}))});
  EXPECT_TRUE(after[0].same_as(best));
  EXPECT_TRUE(after[1].same_as(counts));
  EXPECT_THAT(wide_operators({after[2]}), ElementsAre("placeholder", "argmax", "gather"));
  EXPECT_THAT(operators_of({after[2]}), ElementsAre("argmax", "cast", "gather"));
  EXPECT_THAT(operators_of({after[3]}), ElementsAre("checked_cast", "reshape", "gather"));
  const Given given{{{table, vector_of(i64, {1, 2, 0x1p40})}, {at, vector_of(i64, {-1, 0})}}};
  EXPECT_THAT(numbers(after[3], given), ElementsAre(0x1p40, 1));
}

TEST(NarrowIndices, LargeValuesOnTheWayToASmallIndexSurvive) {
  const Tensor key = placeholder({1}, i64);
  const Tensor after = narrowed(op::gather(ramp({7}), op::mod(key, 7)));
  EXPECT_THAT(numbers(after, {{{key, vector_of(i64, {0x1p40})}}}), ElementsAre(2));
  EXPECT_EQ(checks_in(after, {key}), 0);
}

TEST(NarrowIndices, AnIndexThatGrowsWithASizeIsCheckedWhenItRuns) {
  const Expr n = size_var("n");
  const Tensor nothing = placeholder({n, 0}, f32);
  const Tensor after = narrowed(op::gather(ramp({5}), op::full({1}, n, i64), 0, {op::OutOfRange::wrap}));
  EXPECT_THAT(numbers(after, {{{nothing, Array({7, 0}, f32)}}}), ElementsAre(2));
  EXPECT_REFUSED(numbers(after, {{{nothing, Array({(int64_t{1} << 32) + 1, 0}, f32)}}}), "4294967297 does not fit");
}

TEST(NarrowIndices, AnAxisTooLongForI32IsRefused) {
  const auto gather_from = [](int64_t extent) { return op::gather(placeholder({extent}, u8), placeholder({1}, i64)); };
  EXPECT_EQ(operation_of(narrowed(gather_from(int64_t{1} << 31))).inputs[1].dtype(), i32);
  EXPECT_REFUSED(graph::narrow_indices({gather_from((int64_t{1} << 31) + 1)}), here(), "2147483649",
                 "too long for i32");
}

// Some operator on integer vectors of length 6, whose inputs are among `pool`.
Tensor random_operator(const std::vector<Tensor>& pool, std::mt19937& random) {
  constexpr std::array types{i8, i32, i64, i64, u8, u32, u64};
  const Tensor& a = pool[pool.size() - 1 - (random() % 3)];
  const Tensor& other = pool[random() % pool.size()];
  const Tensor b = other.dtype() == a.dtype() ? other : op::cast(other, a.dtype());
  const int number = static_cast<int>(random() % 12);
  switch (random() % 14) {
    case 0: return op::add(a, b);
    case 1: return op::subtract(a, number);
    case 2: return op::multiply(a, b);
    case 3: return op::divide(a, number);
    case 4: return op::mod(a, number);
    case 5: return op::clip(a, number / 2, number);
    case 6: return op::maximum(a, b);
    case 7: return op::cast(a, types[random() % types.size()]);
    case 8: return wrapped(a, number);
    case 9: return op::where(op::less_equal(a, b), a, number);
    case 10: return op::gather(a, other, 0, {number % 2 == 0 ? op::OutOfRange::clip : op::OutOfRange::wrap});
    case 11: return op::scatter_elements(a, other, b, 0, {op::Combine(number % 5), op::OutOfRange::wrap});
    case 12: return op::broadcast_to(op::reduce_min(a), {6});
    default: return op::abs(a);
  }
}

TEST(IndexPasses, RandomGraphsKeepTheirValuesAndStayInTheirRanges) {
  const Tensor wide = placeholder({6}, i64), small = placeholder({6}, i8), scores = placeholder({6, 9}, f32);
  const Given given{{{wide, vector_of(i64, {-0x1p63, -7, 0, 3, 0x1p32 + 1, 0x1p63})},
                     {small, vector_of(i8, {127, -128, 5, -1, 0, 11})},
                     {scores, random_array(f32, {6, 9}, 1)}}};
  for (unsigned seed = 0; seed < 200; ++seed) {
    std::mt19937 random(seed);
    std::vector<Tensor> pool{wide, small, op::arange(-2, 4), op::argmax(scores, 1)};
    std::ranges::rotate(pool, pool.begin() + (seed % 4));
    for (int k = 0; k < 7; ++k) {
      pool.push_back(random_operator(pool, random));
      const auto [low, high] = graph::value_range(pool.back());
      const Tensor inside = op::equal(op::clip(op::cast(pool.back(), low.dtype()), low, high), pool.back());
      ASSERT_THAT(numbers_of(reference_of(inside, given)), Each(1)) << graph::to_string({inside});
    }
    const Tensor before = op::gather(ramp({1009}), pool.back(), 0, {op::OutOfRange::wrap});
    for (const Tensor& after : {narrowed(before), narrowed(simplified(before))}) {
      ASSERT_EQ(first_difference(reference_of(after, given), reference_of(before, given)), std::nullopt)
          << graph::to_string({before}) << graph::to_string({after});
    }
  }
}

}  // namespace
}  // namespace taut::test
