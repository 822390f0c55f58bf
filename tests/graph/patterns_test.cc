#include "tests/support/operators.h"

namespace taut::test {
namespace {

using enum DType;
using pattern::any_size;
using pattern::is_op;
using pattern::Match;
using pattern::match;
using pattern::Pattern;
using pattern::wildcard;

Tensor sum_of(const Shape& shape, DType type) { return op::add(placeholder(shape, type), placeholder(shape, type)); }

struct Graph : ::testing::Test {
  const Tensor x = placeholder({4}, f32, "x"), y = placeholder({4}, f32, "y");
  const Given given{{{x, vector_of(f32, {-2, -1, 1, 2})}, {y, vector_of(f32, {1, 2, 3, 4})}}};
  const Pattern a = wildcard(), b = wildcard();
  const graph::Rule double_negative{is_op("negative", {is_op("negative", {a})}),
                                    [this](const Match& m) { return m[a]; }};
};
using Patterns = Graph;
using Rewrite = Graph;
using Partition = Graph;

TEST_F(Graph, PrintsOneOperatorALineWithUniqueNames) {
  const Tensor rows = placeholder({size_var("n"), 4}, f16, "two\nlines");
  const std::vector<Tensor> parts = op::split(op::exp(op::exp(rows)), {1, 3}, -1);
  EXPECT_EQ(graph::to_string({parts[1], op::reduce_max(x)}), R"("two\nlines": f16(n, 4) = placeholder()
exp: f16(n, 4) = exp("two\nlines")
exp_2: f16(n, 4) = exp(exp)
split.1: f16(n, 3) = split(exp_2, axis=1)[1]
x: f32(4) = placeholder()
reduce_max: f32() = reduce_max(x, axes=[0], keep_dims=0)
return split.1, reduce_max
)");
}

TEST_F(Patterns, ATypeSaysNothingOfTheShape) {
  const Pattern half_add = is_op("add").has_dtype(f16);
  EXPECT_TRUE(match(half_add, sum_of({10, 10}, f16)));
  EXPECT_TRUE(match(half_add, sum_of({3, size_var("n"), 7}, f16)));
  EXPECT_FALSE(match(half_add, sum_of({10, 10}, f32)));
  EXPECT_FALSE(match(half_add, op::exp(sum_of({10, 10}, f16))));
}

TEST_F(Patterns, AShapeSaysNothingOfTheType) {
  const Expr n = size_var("n");
  const Pattern ten_rows = a.has_shape({10, any_size});
  EXPECT_TRUE(match(ten_rows, sum_of({10, 10}, f16)));
  EXPECT_TRUE(match(ten_rows, placeholder({10, n}, i8)));
  EXPECT_FALSE(match(ten_rows, placeholder({n, 10}, i8)));
  EXPECT_FALSE(match(ten_rows, placeholder({10}, i8)));
  EXPECT_TRUE(match(a.has_type({n + n}, i8), placeholder({2 * n}, i8)));
  EXPECT_FALSE(match(a.has_type({4}, i8), x));
  EXPECT_FALSE(match(a.has_type({5}, f32), x));
}

TEST_F(Patterns, AttributesPredicatesAndConstants) {
  const Tensor soft = op::softmax(placeholder({2, 3}, f32));
  EXPECT_TRUE(match(a.has_attr("axis", 1), soft));
  EXPECT_FALSE(match(a.has_attr("axis", 0), soft));
  EXPECT_FALSE(match(a.has_attr("groups", 1), soft));
  EXPECT_EQ(graph::find_all({op::add(x, y)}, a.satisfies([](const Tensor& t) { return t.name() == "y"; })).size(), 1);

  const Pattern plus_constant = is_op("add", {a, pattern::constant()});
  EXPECT_TRUE(match(plus_constant, op::add(x, 1)));
  EXPECT_TRUE(match(plus_constant, op::add(x, ramp({4}))));
  EXPECT_FALSE(match(plus_constant, op::add(x, y)));
  EXPECT_FALSE(match(pattern::constant(), op::full({}, size_var(), i64)));
  EXPECT_TRUE(match(pattern::constant().has_attr("value", 2), op::full({}, 2, f32)));
}

TEST_F(Patterns, APatternUsedTwiceIsOneTensor) {
  const Pattern square = is_op("multiply", {a, a.has_dtype(f32)});
  EXPECT_TRUE(match(square, op::multiply(x, x)));
  EXPECT_FALSE(match(square, op::multiply(x, y)));
  EXPECT_FALSE(match(square, op::multiply(op::exp(x), op::exp(x))));
}

TEST_F(Patterns, AnEarlyChoiceIsUndoneWhenALaterPartFails) {
  const auto swapped = match(is_op("subtract", {is_op("add", {a, b}), a}), op::subtract(op::add(x, y), y));
  ASSERT_TRUE(swapped);
  EXPECT_TRUE((*swapped)[b].same_as(x));
  EXPECT_TRUE(swapped->inputs()[0].same_as(y));
  EXPECT_FALSE(match(is_op("subtract", {is_op("divide", {a, b}), a}), op::subtract(op::divide(x, y), y)));

  const Pattern inner = is_op("exp", {a});
  const Tensor e = op::exp(x);
  const auto second = match(is_op("divide", {inner | a, a}), op::divide(e, e));
  ASSERT_TRUE(second);
  EXPECT_FALSE((*second)[inner].defined());
}

TEST_F(Patterns, OptionalOperatorsAreTakenWhereTheyAre) {
  const Pattern layer = is_op("exp", {a}).optional("add", {b}).optional("relu");
  const std::vector<Match> found = graph::find_all({op::relu(op::add(y, op::exp(x)))}, layer);
  ASSERT_EQ(found.size(), 3);
  EXPECT_FALSE(found[0][b].defined());
  EXPECT_TRUE(found[2][b].same_as(y));
  EXPECT_TRUE(match(layer, op::relu(op::exp(x))));
  EXPECT_FALSE(match(layer, op::relu(x)));
}

TEST_F(Patterns, WhatIsNullOrBeyondTheLimitsIsRefused) {
  EXPECT_REFUSED(is_op("exp", {Pattern()}), here(), "null");
  EXPECT_REFUSED(match(a, Tensor()), here(), "null");
  EXPECT_REFUSED(graph::rewrite({x}, {{a}}), here(), "lacks");
  Pattern chain = a;
  EXPECT_REFUSED(while (true) chain = is_op("exp", {chain}), "deeper than the limit");
  Pattern choices = a;
  for (int k = 0; k < 40; ++k) choices = choices | choices.has_dtype(f32);
  EXPECT_REFUSED(match(is_op("divide", {choices, is_op("exp")}), op::divide(x, y)), here(), "tries");
}

TEST_F(Rewrite, RunsToAFixedPointAndLeavesTheOldGraphAlone) {
  const graph::Rule no_subtract{is_op("subtract", {a, b}),
                                [&](const Match& m) { return op::add(m[a], op::negative(m[b])); }};
  const Tensor before = op::reduce_sum(op::subtract(x, op::negative(y)));
  const Tensor after = graph::rewrite({before}, {double_negative, no_subtract})[0];
  EXPECT_THAT(operators_of({after}), ElementsAre("add", "reduce_sum"));
  EXPECT_THAT(operators_of({before}), ElementsAre("negative", "subtract", "reduce_sum"));
  EXPECT_THAT(numbers(op::add(before, after), given), ElementsAre(20));
  EXPECT_TRUE(graph::rewrite({after}, {double_negative, {a, [](const Match&) { return Tensor(); }}})[0].same_as(after));
}

TEST_F(Rewrite, KeepsSharingAmongOperatorsAndTheirResults) {
  const Tensor start = op::negative(op::negative(x));
  Tensor doubled = start;
  for (int k = 0; k < 60; ++k) doubled = op::add(doubled, doubled);
  EXPECT_EQ(operators_of(graph::rewrite({doubled}, {double_negative})).size(), 60);

  const auto [values, indices] = op::topk(start, 2);
  const std::vector<Tensor> after = graph::rewrite({values, indices}, {double_negative});
  EXPECT_TRUE(stages_of(after[0])[1].same_as(stages_of(after[1])[1]));  // The sort.
  EXPECT_THAT(numbers(after[1], given), ElementsAre(3, 2));
}

TEST_F(Rewrite, CarriesEveryKindOfStageOverToNewInputs) {
  const Tensor old = op::exp(x);
  const Axis k = reduce_axis(cast(i64, old(3)));
  const Tensor count = compute({}, [&] { return sum(old(k), {k}); });
  const auto pair = compute_tuple({4}, [&](Expr i) { return Tuple{old(i), old(i) * 10}; });
  const Tensor backwards = extern_stage({4}, {f32}, {old}, reverse_elements)[0];
  const Tensor written = op::scatter_elements(old, list({0}, i32), list({7}));
  const std::vector<Tensor> after = graph::rewrite({count, pair[0], pair[1], backwards, written, op::size(old)},
                                                   {{is_op("exp"), [&](const Match&) { return y; }}});
  EXPECT_THAT(numbers(after[0], given), ElementsAre(10));
  EXPECT_EQ(after[1].shared(), after[2].shared());
  EXPECT_THAT(numbers(op::add(after[1], after[2]), given), ElementsAre(11, 22, 33, 44));
  EXPECT_THAT(numbers(after[3], given), ElementsAre(4, 3, 2, 1));
  EXPECT_THAT(numbers(after[4], given), ElementsAre(7, 2, 3, 4));
  EXPECT_THAT(graph::find_all(after, is_op("exp")), ElementsAre());
}

TEST_F(Rewrite, OutputsStayThingsThatAKernelCanWrite) {
  const Tensor e = op::exp(x);
  const std::vector<Tensor> after =
      graph::rewrite({op::negative(op::negative(e)), e, op::negative(op::negative(x))}, {double_negative});
  EXPECT_TRUE(after[1].same_as(e));
  EXPECT_THAT(operators_of(after), ElementsAre("exp", "identity", "identity"));
  EXPECT_THAT(numbers(after[2], given), ElementsAre(-2, -1, 1, 2));
}

TEST_F(Rewrite, RulesThatLoopOrChangeATypeAreErrors) {
  const auto apply = [&](const std::function<Tensor(const Match&)>& replace) {
    graph::rewrite({op::add(x, y)}, {double_negative, {is_op("add", {a, b}), replace}});
  };
  EXPECT_REFUSED(apply([&](const Match& m) { return op::add(m[b], m[a]); }), here(-2), "the rules loop", "rule 1");
  EXPECT_REFUSED(apply([&](const Match& m) { return op::exp(op::add(m[a], m[b])); }), "the rules loop");
  EXPECT_REFUSED(apply([&](const Match& m) { return op::relu(m.root()); }), "what replaces add is computed from it");
  EXPECT_REFUSED(apply([&](const Match& m) { return op::cast(m[a], f16); }),
                 "rule 1 turns add from f32(4) into f16(4)");
  EXPECT_REFUSED(apply([&](const Match& m) { return op::reduce_sum(m[a]); }), "into f32()");
}

TEST_F(Rewrite, CannotSlipQuantizedIndicesIntoAGather) {
  const graph::Rule quantize_all{
      is_op("argmax"), [&](const Match&) { return op::cast(op::quantize(op::reduce_max(y), 2, 0, i8), i64); }};
  EXPECT_REFUSED(graph::rewrite({op::gather(x, op::argmax(y, 0))}, {quantize_all}), here(), "come from quantize");
}

TEST_F(Rewrite, MovesAnOperatorUpALongChainWithOneCallPerLink) {
  Tensor chain = x;
  for (int k = 0; k < 10'000; ++k) chain = op::tanh(chain);
  int calls = 0;
  const auto swap = [&](const Match& m) {
    ++calls;
    return op::tanh(op::negative(m[a]));
  };
  const auto after = graph::rewrite({op::negative(chain)}, {{is_op("negative", {is_op("tanh", {a})}), swap}});
  EXPECT_EQ(calls, 10'000);
  EXPECT_EQ(operators_of(after).front(), "negative");
}

TEST_F(Partition, GroupsTheLongestMatchesThatPassTheCheck) {
  const Pattern layer = is_op("multiply", {a, b}).optional("relu");
  const Tensor before = op::multiply(op::relu(op::multiply(x, y)), 2);
  const Tensor all = graph::partition({before}, layer, "fused")[0];
  EXPECT_THAT(operators_of({all}), ElementsAre("fused", "fused"));
  EXPECT_THAT(numbers(all, given), ElementsAre(0, 0, 6, 16));
  EXPECT_EQ(graph::find_all({all}, is_op("fused", {is_op("placeholder"), is_op("placeholder")})).size(), 1);

  const auto has_vectors = [&](const Match& m) { return m[b].rank() == 1; };
  EXPECT_THAT(operators_of(graph::partition({before}, layer, "fused", {has_vectors})),
              ElementsAre("fused", "multiply"));
}

TEST_F(Partition, NeverHidesAResultThatIsUsedElsewhere) {
  const Tensor product = op::multiply(x, y);
  const Pattern layer = is_op("multiply").optional("relu");
  EXPECT_THAT(operators_of(graph::partition({op::add(op::relu(product), product)}, layer, "fused")),
              ElementsAre("fused", "relu", "add"));
  EXPECT_THAT(operators_of(graph::partition({op::relu(product), product}, layer, "fused")),
              ElementsAre("fused", "relu"));
}

TEST_F(Partition, HandsAGroupToTheUsersFunction) {
  const auto offload = [](const Match&) -> ExternFunction { return reverse_elements; };
  const Tensor before = op::add(op::exp(op::log(op::negative(y))), 10);
  const Tensor after = graph::partition({before}, is_op("exp", {is_op("log")}), "device", {.offload = offload})[0];
  EXPECT_THAT(operators_of({after}), ElementsAre("negative", "device", "add"));
  EXPECT_THAT(numbers(after, given), ElementsAre(6, 7, 8, 9));
}

}  // namespace
}  // namespace taut::test
