// Scans, under each schedule that their algebra allows.
#include "tests/support/testing.h"

namespace taut::test {
namespace {

using enum DType;

// Each step halves the state, so no order but the right one gives these values.
Reducer halving() {
  return {0, [](const Expr& state, const Expr& value) { return (state / 2) + value; }};
}

struct Scans : testing::Test {
  std::vector<double> values_of(const Tensor& result, std::vector<Tensor> arguments = {}) const {
    arguments.insert(arguments.end(), {x, result});
    const Schedule s({result});
    EXPECT_TRUE(matches_reference(s, arguments, given));
    return result_of(s, arguments, given);
  }
  Tensor halved(int64_t axis, const ScanOptions& options = {}) const {
    return scan({2, 3}, axis, halving(), [&](const Tuple& i) { return x(i); }, options, "y");
  }

  const Tensor x = placeholder({2, 3}, i32, "x"), start = placeholder({2}, i32, "start");
  const Given given{.inputs = {{x, array_of(i32, {2, 3}, {8, 4, 1, 16, 0, 2})}, {start, array_of(i32, {2}, {16, 32})}}};
};

TEST_F(Scans, KeepTheStateOfEachStep) {
  EXPECT_THAT(values_of(halved(1)), ElementsAre(8, 8, 5, 16, 8, 6));
  EXPECT_THAT(values_of(halved(0)), ElementsAre(8, 4, 1, 20, 2, 2));
  EXPECT_THAT(values_of(halved(-1, {.reverse = true})), ElementsAre(10, 4, 1, 16, 1, 2));
  EXPECT_THAT(values_of(halved(1, {.exclusive = true})), ElementsAre(0, 8, 8, 0, 16, 8));
  EXPECT_THAT(values_of(halved(1, {.initial = start}), {start}), ElementsAre(16, 12, 7, 32, 16, 10));
  EXPECT_THAT(values_of(halved(1, {true, true, start}), {start}), ElementsAre(8, 9, 16, 9, 18, 32));
  EXPECT_THAT(values_of(op::cumsum(x, 1, {.reverse = true})), ElementsAre(13, 5, 1, 18, 2, 2));
}

TEST_F(Scans, OfTuplesKeepEarlierResults) {
  // y(t) = x(t) + y(t - 1) - y(t - 2)
  const Reducer second_order =
      Reducer::of_tuples({0, 0}, [](const Tuple& y, const Tuple& in) { return Tuple{in[0] + y[0] - y[1], y[0]}; });
  const std::vector<Tensor> both =
      scan_tuple({2, 3}, 1, second_order, [&](Expr i, Expr t) { return Tuple{x(i, t), 0}; });
  EXPECT_THAT(values_of(op::identity(both[0])), ElementsAre(8, 12, 5, 16, 16, 2));
}

TEST_F(Scans, MayHoldAReduction) {
  const Axis row = reduce_axis(2);
  const Tensor y = scan({3}, 0, halving(), [&](Expr t) { return sum(x(row, t), {row}); }, {.exclusive = true});
  EXPECT_THAT(values_of(y), ElementsAre(0, 24, 16));
}

TEST_F(Scans, ThatAreMisusedAreRefused) {
  EXPECT_REFUSED(halved(2), "no axis 2");
  EXPECT_REFUSED(halved(0, {.initial = start}), "start of y has the shape (2), and should have (3)");
  EXPECT_REFUSED(halved(1, {.initial = {start, start}}), "1 members, but there are 2");
  const Tensor of_any_length = placeholder({size_var("n")}, i32, "start"), y = halved(1, {.initial = of_any_length});
  EXPECT_REFUSED(result_of(Schedule({y}), {x, of_any_length, y}), "has the shape (n), and should have (2)");

  const Tensor plain = halved(1);
  for (const auto mark : {&Stage::parallel, &Stage::vectorize}) {
    const Schedule s({plain});
    (s[plain].*mark)(plain.reduce_axis(0), Location::current());
    EXPECT_REFUSED(infer_bound(s), "not declared associative", "give the Reducer an Algebra");
  }
}

TEST(Scan, OfHalvesKeepsAWideState) {
  const Tensor sums = op::cumsum(op::full({3000}, 1, f16), 0);
  EXPECT_EQ(result_of(Schedule({sums}), {sums}).back(), 3000);
}

TEST(Scan, IsRightInVectorsAndOnThreadsAtAnyLength) {
  const Expr n = size_var("n");
  const Tensor x = placeholder({3, n}, i32, "x"), start = placeholder({3}, i32, "start");
  const Reducer last_nonzero(
      0, [](Expr kept, Expr next) { return select(next % 3 != 0, next, kept); }, Algebra::associative);
  for (const bool reverse : {false, true}) {
    const Tensor y = scan({3, n}, 1, last_nonzero, [&](Expr i, Expr t) { return select(x(i, t) % 3 != 0, x(i, t), 0); },
                          {.reverse = reverse, .exclusive = reverse, .initial = start});
    const Schedule s({y});
    const auto [block, within] = s[y].split(y.axis(1), 20);
    s[y].parallel(block).vectorize(s[y].split(within, reverse ? 6 : 8).second);
    for (const int64_t length : {0, 1, 20, 67}) {
      EXPECT_TRUE(matches_reference(s, {x, start, y}, {.sizes = {{n, length}}})) << reverse << ", " << length;
    }
  }
}

TEST(Scan, RunsSideBySideInVectorsWithoutAnyAlgebra) {
  const Tensor x = placeholder({9, 21}, i32, "x");
  const Tensor y = scan({9, 21}, 0, halving(), [&](const Tuple& i) { return x(i); });
  const Schedule s({y});
  const auto [strip, lane] = s[y].split(y.axis(1), 8);
  s[y].reorder({strip, y.axis(0), lane}).parallel(strip).vectorize(lane);
  EXPECT_THAT(writes_to(y, lower(s, {x, y})), Each(Field(&Write::vectorized, true)));
  EXPECT_TRUE(matches_reference(s, {x, y}));
}

TEST(Scan, HoldsOnlyTheRowsThatAreReadAsFarAsTheyAreRead) {
  const Tensor a = placeholder({64, 100}, i32, "A"), b = plus_one(a, "B");
  for (const bool reverse : {false, true}) {
    const Tensor sums = op::cumsum(b, 1, {.reverse = reverse});
    const Tensor picked = compute({8, 10}, [&](Expr i, Expr j) { return sums(8 * i, j + 20); });
    const Schedule s({picked});
    const int64_t steps = reverse ? 80 : 30;
    EXPECT_EQ(held_by(s, sums), 8 * steps);
    EXPECT_EQ(evaluations_of(s, {a, picked}, b), 8 * steps);
    s[sums].compute_at(s[picked], picked.axis(0));
    EXPECT_EQ(held_by(s, sums), steps);
    EXPECT_TRUE(matches_reference(s, {a, picked}));
  }
}

TEST(Scan, InsideALoopAlongItsAxisIsReportedAsWaste) {
  const Tensor a = placeholder({64}, i32, "A"), sums = op::cumsum(a, 0), copy = copy_of(sums, "copy");
  const Schedule s({copy});
  s[sums].compute_at(s[copy], copy.axis(0));
  EXPECT_EQ(evaluations_of(s, {a, copy}, sums), 64 * 65 / 2);
  EXPECT_THAT(printed(explain(s)), HasSubstr("compute it outside the loops along its axis"));
}

TEST(Scan, TakesNoStepInAnIterationThatReadsNothing) {
  const Tensor a = placeholder({8}, i32, "A"), sums = op::cumsum(a, 0);
  const Tensor padded = op::pad(sums, {0}, {24});
  const Schedule s({padded});
  s[sums].compute_at(s[padded], s[padded].split(padded.axis(0), 8).first);
  EXPECT_EQ(evaluations_of(s, {a, padded}, sums), 8);
}

TEST(Scan, IsScheduledAutomaticallyInVectors) {
  const Tensor x = placeholder({5, 70, 40}, i32, "x");
  for (const int axis : {0, 1, 2}) {
    const Tensor sums = op::cumsum(op::abs(x), axis), y = op::add(sums, x);
    Schedule s({y});
    auto_schedule(s);
    EXPECT_THAT(writes_to(sums, lower(s, {x, y})), Each(Field(&Write::vectorized, true))) << axis;
    EXPECT_TRUE(matches_reference(s, {x, y})) << axis;
  }
}

}  // namespace
}  // namespace taut::test
