// The accumulators of a reduction that live in registers.
#include <cmath>

#include "tests/codegen/programs.h"

namespace taut::test {
namespace {

using enum DType;

TEST(Tiles, AnEdgeTileOfSymbolicSizeReadsOnlyIndicesThatExist) {
  const Expr m = size_var("m"), n = size_var("n");
  const Tensor table = placeholder({256, n}, i32, "table");
  const Tensor picks = placeholder({m, 3}, u8, "picks");
  const Axis k = reduce_axis(3, "k");
  const Tensor b = compute({m, n}, [&](Expr i, Expr j) { return sum(table(picks(i, k), j), {k}); });
  const Schedule s({b});
  const auto [yo, xo, row, lane] = s[b].tile(b.axis(0), b.axis(1), 4, 8);
  s[b].reorder({xo, yo, k, row, lane}).unroll(row).vectorize(lane);
  expect_right(s, {table, picks, b}, {.sizes = {{m, 6}, {n, 11}}});
  EXPECT_EQ(occurrences(printed(lower(s, {table, picks, b})), "for k in"), 2) << "one for whole vectors, one masked";
}

TEST(Tiles, AnElementThatTakesInNoValueKeepsTheIdentity) {
  const Expr n = size_var("n");
  const Tensor a = placeholder({3, n}, i32, "A");
  const Axis k = reduce_axis(3, "k");
  const Tensor b = compute({n + 2}, [&](Expr i) { return sum(a(k, i) + 1, {k}, {.where = i < n}); });
  const Schedule s({b});
  const auto [outer, lane] = s[b].split(b.axis(0), 8);
  s[b].reorder({outer, k, lane}).vectorize(lane);
  expect_right(s, {a, b}, {.sizes = {{n, 11}}});
}

TEST(Tiles, ArgmaxBreaksTiesInAnyOrderOfLoops) {
  const Tensor x = placeholder({4, 24}, f32, "x");
  std::vector<double> numbers(96, -INFINITY);
  for (const int at : {24 + 5, 24 + 9, 24 + 17, 48 + 1}) numbers[at] = 7;
  for (const int at : {48 + 6, 48 + 10, 48 + 18, 72 + 23}) numbers[at] = NAN;
  for (const op::Ties ties : {op::Ties::first, op::Ties::last}) {
    for (const bool rises : {true, false}) {
      const Tensor best = op::argmax(x, 1, {.ties = ties});
      const Schedule s({best});
      const auto [outer, rest] = s[best].split(best.reduce_axis(0), 8);
      const auto [middle, lane] = s[best].split(rest, 4);
      s[best].vectorize(lane).reorder(rises ? std::vector{outer, middle} : std::vector{middle, outer});
      EXPECT_TRUE(matches_reference(s, {x, best}, {.inputs = {{x, array_of(f32, {4, 24}, numbers)}}}));
    }
  }
}

// The value and the position of the least element. `offered` gives the position, and the lower one wins a tie.
Tensor least_with_position(const Tensor& x, int32_t start, const std::function<Expr(const Expr&)>& offered) {
  const auto combine = [](const Tuple& best, const Tuple& next) {
    const Expr wins = next[0] < best[0] || (next[0] == best[0] && next[1] < best[1]);
    return Tuple{select(wins, next[0], best[0]), select(wins, next[1], best[1])};
  };
  const Reducer least = Reducer::of_tuples({cast(i32, 1000), cast(i32, start)}, combine, Algebra::commutative);
  const Axis k = reduce_axis(x.shape()[0], "k");
  return compute({}, [&] { return reduce_tuple(least, {x(k), cast(i32, offered(k))}, {k})[1]; });
}

TEST(Tiles, AReducerOfTheUsersBreaksTiesOnlyWhereTheOrderOfLoopsDoesNot) {
  const Tensor x = placeholder({6}, i32, "x");
  const Given given{.inputs = {{x, array_of(i32, {6}, {1000, 3, 5, 3, 3, 8})}}};
  const auto compares_positions = [&](int32_t start, const std::function<Expr(const Expr&)>& offered) {
    const Tensor position = least_with_position(x, start, offered);
    const Schedule s({position});
    EXPECT_TRUE(matches_reference(s, {x, position}, given));
    return occurrences(printed(lower(s, {x, position})), " < ") >
           occurrences(printed(lower(s, {x, position})), "x[k] < ");
  };
  EXPECT_FALSE(compares_positions(0, [](const Expr& k) { return k; }));
  EXPECT_FALSE(compares_positions(0, [](const Expr& k) { return 2 * k + 7; }));
  EXPECT_TRUE(compares_positions(3, [](const Expr& k) { return k; })) << "it starts above the first position";
  EXPECT_TRUE(compares_positions(0, [](const Expr& k) { return 5 - k; })) << "the positions fall";
  EXPECT_TRUE(compares_positions(0, [](const Expr& k) { return k % 4; })) << "the positions wrap";
}

}  // namespace
}  // namespace taut::test
