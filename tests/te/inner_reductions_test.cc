// Reductions inside expressions. The values are worked out here, since the reference sees only the hoisted stages.
#include "tests/support/testing.h"

namespace taut::test {
namespace {

using enum DType;

struct InnerReductions : testing::Test {
  std::vector<double> values_of(const Tensor& result) const {
    const Schedule s({result});
    EXPECT_TRUE(matches_reference(s, {a, result}, given));
    return result_of(s, {a, result}, given);
  }

  static std::vector<std::string> stage_shapes(const Tensor& result) {
    std::vector<std::string> shapes;
    for (const Tensor& stage : stages_of(result)) {
      shapes.push_back(stage.name());
      for (const Expr& extent : stage.shape()) shapes.back() += " " + printed(extent);
    }
    return shapes;
  }

  const Tensor a = placeholder({3, 4}, i32, "A");
  const Given given{.inputs = {{a, array_of(i32, {3, 4}, {1, 2, 3, 4, 0, 0, 2, 2, 9, 1, 1, 1})}}};
  const Axis k = reduce_axis(4, "k"), r = reduce_axis(3, "r");
};

TEST_F(InnerReductions, BecomeStagesWithTheAxesThatTheyUse) {
  const Tensor y = compute(
      {3, 4},
      [&](Expr i, Expr j) { return a(i, j) - sum(a(i, k), {k}) + reduce_max(a(r, j), {r}) * sum(a(r, k), {r, k}); },
      "y");
  EXPECT_THAT(stage_shapes(y), ElementsAre("y.sum 3", "y.reduce_max 4", "y.sum2", "y 3 4"));
  EXPECT_THAT(operation_of(y).inputs,
              ElementsAre(testing::Truly([&](const Tensor& input) { return input.same_as(a); })));
  EXPECT_THAT(values_of(y), ElementsAre(225, 44, 71, 98, 230, 48, 76, 102, 231, 41, 67, 93));
}

TEST_F(InnerReductions, CanBeScheduled) {
  const Tensor y = compute({3}, [&](Expr i) { return sum(a(i, k), {k}) / 2 + a(i, 0); }, "y");
  const Schedule s({y});
  const Tensor total = stages_of(y)[0];
  s[total].compute_at(s[y], y.axis(0)).vectorize(k);
  EXPECT_EQ(held_by(s, total), 1);
  EXPECT_THAT(result_of(s, {a, y}, given), ElementsAre(6, 2, 15));
}

TEST_F(InnerReductions, MayStandInsideOneAnother) {
  const Tensor y = compute({}, [&] { return sum(reduce_max(a(r, k), {k}) * cast(i32, r + 1), {r}); }, "y");
  EXPECT_THAT(stage_shapes(y), ElementsAre("y.reduce_max 3", "y"));
  EXPECT_THAT(values_of(y), ElementsAre(4 + (2 * 2) + (9 * 3)));
}

TEST_F(InnerReductions, MayUseAnAxisWhoseRangeMoves) {
  const Tensor y = compute({3}, [&](Expr i) {
    const Axis from_here = reduce_axis(i, 3, "row");
    return sum(sum(a(from_here - i, k), {k}) * 2, {from_here});
  });
  EXPECT_THAT(values_of(y), ElementsAre(52, 28, 20));
}

TEST_F(InnerReductions, MayGiveARangeOrAScattersTarget) {
  const Tensor y = compute({3}, [&](Expr i) {
    const Axis count = reduce_axis(reduce_min(a(i, k), {k}) + 1, "count");
    return sum(a(i, count), {count});
  });
  EXPECT_THAT(values_of(y), ElementsAre(3, 0, 10));
  const Tensor moved = scatter(op::full({2}, 0, i32), {3},
                               [&](Expr i) { return Update{{reduce_min(a(i, k), {k})}, sum(a(i, k), {k})}; });
  EXPECT_THAT(values_of(moved), ElementsAre(4, 12));
}

TEST_F(InnerReductions, ReadNothingOnTheSideOfASelectThatIsNotTaken) {
  EXPECT_THAT(values_of(compute({5}, [&](Expr i) { return select(i < 3, sum(a(i, k), {k}), -1); })),
              ElementsAre(10, 4, 12, -1, -1));
  // A(2, 0) is 9, which names no row.
  EXPECT_THAT(values_of(compute({3}, [&](Expr i) { return select(a(i, 0) < 3, sum(a(a(i, 0), k), {k}), -1); })),
              ElementsAre(4, 10, -1));
  const Tensor by_range = compute({4}, [&](Expr i) {
    const Axis count = reduce_axis(a(i, 1), "count");
    return select(i < 3, sum(a(0, count), {count}), -1);
  });
  EXPECT_THAT(values_of(by_range), ElementsAre(3, 0, 1, -1));
}

TEST_F(InnerReductions, AreNotRepeatedForAnAxisThatOnlyTheirConditionUses) {
  const auto where_equal = [&](int wanted) {
    return compute({3, 4}, [&](Expr i, Expr j) { return select(a(i, j) == wanted, sum(a(a(i, 0), k), {k}), 0); }, "y");
  };
  EXPECT_THAT(stage_shapes(where_equal(2)), ElementsAre("y.needed 3", "y.sum 3", "y 3 4"));
  EXPECT_THAT(values_of(where_equal(2)), ElementsAre(0, 4, 0, 0, 0, 0, 10, 10, 0, 0, 0, 0));
  const Tensor needs_row_9 = where_equal(9);
  EXPECT_REFUSED(result_of(Schedule({needs_row_9}), {a, needs_row_9}, given), "A(9");
}

TEST_F(InnerReductions, MayDecideWhetherOthersAreNeeded) {
  const Tensor y = compute({3}, [&](Expr i) {
    const Expr least = reduce_min(a(i, k), {k}), most = reduce_max(a(i, k), {k});
    return select(a(i, 0) == 1, select(least > 0, most, -1), select(most > 5, least, -2));
  });
  EXPECT_THAT(values_of(y), ElementsAre(4, -2, 1));
}

TEST_F(InnerReductions, AreOneOperatorWithTheirTensor) {
  const Tensor y = compute({3}, [&](Expr i) { return sum(op::abs(a)(i, k), {k}) + 1; });
  EXPECT_EQ(graph::tensors({y}).size(), 3);
}

TEST_F(InnerReductions, ThatCanHaveNoStageAreRefused) {
  EXPECT_REFUSED(compute({}, [&] { return sum(sum(a(0, k), {k}) + 1, {k}); }), here(),
                 "a reduction over k stands inside another");
  const Axis count = reduce_axis(a(0, 0), "count");
  EXPECT_REFUSED(compute({}, [&] { return sum(sum(a(count, k), {k}) + 1, {count}); }), here(), "count",
                 "a compute of its own");
  EXPECT_REFUSED(compute({3}, [&](Expr i) { return sum(a(r, k), {k}) + a(i, 0); }), here(), "uses r");
  EXPECT_REFUSED(placeholder({sum(k, {k})}, i32), here(), "depends on data");
  Expr deep = a(0, 0);
  for (int level = 0; level < 100; ++level) deep = sum(deep + 1, {reduce_axis(1)});
  EXPECT_REFUSED(compute({}, [&] { return deep; }), here(), "limit of 64");
}

}  // namespace
}  // namespace taut::test
