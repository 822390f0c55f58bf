// What isl answers, on contexts made by hand.
#include "bound/exact.h"

#include <set>

#include "tests/support/interpreter.h"
#include "tests/support/testing.h"

namespace taut::test {
namespace {

using detail::Access;
using detail::Answer;
using detail::Context;
using detail::Op;

constexpr int64_t plenty = 1'000'000;

class Exact : public ::testing::Test {
 protected:
  static Answer answer(const Context& context, const Expr& claim) { return decide(context, claim, plenty).answer; }

  Context tiles(const Expr& outer_extent, const Expr& inner_extent, const Expr& guard = true) const {
    return {{{o, outer_extent}, {i, inner_extent}}, {guard}};
  }

  static Access access(const Context& context, const std::vector<Expr>& indices) {
    const Expr read = detail::read(placeholder(std::vector<int64_t>(indices.size(), 1000), DType::f32), indices);
    return {.level = {}, .context = context, .read = read, .written = read};
  }

  static int64_t at(const Expr& e, const std::vector<std::pair<Expr, int64_t>>& point) {
    Environment environment;
    for (const auto& [variable, value] : point) environment.variables[variable] = {.integer = value};
    return value_of(e, environment).integer;
  }

  const Expr o = detail::new_variable("o"), i = detail::new_variable("i"), n = size_var("n");
  const Tensor x = placeholder({1000}, DType::i64, "X");
};

TEST_F(Exact, ProvesWhatHoldsAtEveryPoint) {
  EXPECT_EQ(answer(tiles(400, 40), (o * 40 + i) / 40 == o && (o * 40 + i) % 40 == i), Answer::yes);
  EXPECT_EQ(answer(tiles(9, 9), (o - 5) / -2 == (5 - o) / 2 && o % -4 <= 0 && o / 0 == 0), Answer::yes);
  EXPECT_EQ(answer(tiles(9, 9), abs(o - i) == max(o, i) - min(o, i)), Answer::yes);
  EXPECT_EQ(answer(tiles(9, 9), select(o < i, o, i) <= o && cast(DType::i64, o < i) <= i), Answer::yes);
  EXPECT_EQ(answer(tiles((n + 7) / 8, 8, o * 8 + i < n), n > o), Answer::yes);
}

TEST_F(Exact, GivesAPointWhereAClaimFails) {
  const Context context = tiles((n + 7) / 8, 8);
  const auto [answer, point] = decide(context, o * 8 + i < n, plenty);
  ASSERT_EQ(answer, Answer::no);
  ASSERT_EQ(point.size(), 3);
  EXPECT_TRUE(at(o * 8 + i >= n && o * 8 < n && i < 8, point));
}

TEST_F(Exact, KnowsThatEqualIndicesReadEqualData) {
  EXPECT_EQ(answer(tiles(9, 8), x(o * 8 + i) == x(i + o * 8 + i / 8)), Answer::yes);
  EXPECT_EQ(answer(tiles(9, 8), x(i) == detail::with_guard(x(i), o < 9)), Answer::yes);
  EXPECT_EQ(answer(tiles(9, 8), x(i) == x(o)), Answer::not_affine);
}

TEST_F(Exact, BoundsDataByItsTypeAndItsChecks) {
  const Tensor bytes = placeholder({8}, DType::u8);
  EXPECT_EQ(answer(tiles(9, 8), cast(DType::i64, bytes(i)) < 256), Answer::yes);
  EXPECT_EQ(answer(tiles(9, 8), cast(DType::i64, bytes(i)) < 255), Answer::not_affine);
  EXPECT_EQ(answer(tiles(9, 8, detail::check(x(i) < 5, {{}, {"too large"}})), x(i) < 6), Answer::yes);
}

TEST_F(Exact, DoesNotTakeArithmeticThatWrapsForExact) {
  const Expr wrapping = detail::make({Op::add, DType::i64, {x(i), detail::integer(1)}, detail::may_wrap});
  EXPECT_EQ(answer(tiles(9, 8), x(i) < wrapping), Answer::not_affine);
  EXPECT_NE(answer(tiles(9, 300), cast(DType::i64, cast(DType::u8, i)) == i), Answer::yes);
  EXPECT_NE(answer(tiles(9, 100), cast(DType::i8, i) + cast(DType::i8, i) >= 0), Answer::yes);
}

TEST_F(Exact, FollowsSymbolicStrides) {
  EXPECT_EQ(answer(tiles(4, n), o * n + i < n * 4), Answer::yes);
  EXPECT_EQ(answer(tiles(100, 8, n > 0), (o / n) * n + o % n == o && o % n < n), Answer::yes);
  EXPECT_NE(answer(tiles(4, n), o * n + i < n * 4 - 1), Answer::yes);
}

TEST_F(Exact, FindsTheTightestIntervalOfEachIteration) {
  // Both reads stay within a few elements of the other, and the last tile reads nothing.
  const Context context = tiles(7, 5, o < 6 && (o + i) % 4 != 0);
  const Access first = access(context, {(o * 5 + i) / 3 * 2}), second = access(context, {min(o * 4, 15) + i % 2});
  const auto [answer, size, interval] = tightest_interval(std::array{&first, &second}, 1, 0, 100, plenty);
  ASSERT_EQ(answer, Answer::yes);

  int64_t longest = 0;
  for (int64_t tile = 0; tile < 6; ++tile) {
    std::set<int64_t> read;
    for (int64_t k = 0; k < 5; ++k) {
      if ((tile + k) % 4 != 0) read.insert({(tile * 5 + k) / 3 * 2, std::min<int64_t>(tile * 4, 15) + k % 2});
    }
    EXPECT_EQ(at(interval.min, {{o, tile}}), *read.begin());
    EXPECT_EQ(at(interval.max, {{o, tile}}), *read.rbegin());
    longest = std::max(longest, *read.rbegin() - *read.begin() + 1);
  }
  EXPECT_EQ(size, longest);
  EXPECT_LT(at(interval.max, {{o, 6}}), at(interval.min, {{o, 6}}));
}

TEST_F(Exact, LeavesAnIntervalThatItCannotBeat) {
  const Access affine = access(tiles(9, 8), {o * 8 + i}), gathered = access(tiles(9, 8), {x(i)});
  const detail::ExactExtent tight = tightest_interval(std::array{&affine}, 1, 0, 8, plenty);
  EXPECT_EQ(tight.answer, Answer::yes);
  EXPECT_EQ(tight.size, 8);
  EXPECT_FALSE(tight.interval.min.defined());
  EXPECT_EQ(tightest_interval(std::array{&gathered}, 1, 0, 1000, plenty).answer, Answer::not_affine);
}

TEST_F(Exact, GivesTheSlantedSideOfATriangle) {
  const Expr j = detail::new_variable("j"), row = detail::new_variable("row"), column = detail::new_variable("column");
  Context context = tiles(4, 16);
  context.loops.push_back({j, detail::integer(64)});
  const Access box = access(context, {o * 16 + i, j});
  context.guards.push_back(j <= o * 16 + i);
  const Access triangle = access(context, {o * 16 + i, j});

  EXPECT_THAT(slanted_sides(std::array{&box}, 1, {row, column}, plenty).conditions, ElementsAre());
  const std::vector<Expr> sides = slanted_sides(std::array{&triangle}, 1, {row, column}, plenty).conditions;
  ASSERT_EQ(sides.size(), 1);
  EXPECT_EQ(printed(sides[0]), "column <= row");
}

TEST_F(Exact, GivesTheRightAnswerOrNoneAtEveryLimit) {
  const Access read = access(tiles(50, 12), {(o * 12 + i) / 7 % 5 + i % 2, (o * 12 + i) % 7});
  const int64_t size = tightest_interval(std::array{&read}, 1, 0, 100, plenty).size;
  std::set<Answer> answers;
  for (int64_t limit = 0; limit < plenty; limit += 1 + limit / 4) {
    const detail::ExactExtent extent = tightest_interval(std::array{&read}, 1, 0, 100, limit);
    answers.insert(extent.answer);
    EXPECT_TRUE(extent.answer == Answer::out_of_operations || extent.size == size) << limit;
    EXPECT_NE(decide(read.context, (o * 12 + i) % 7 < 6, limit).answer, Answer::yes) << limit;
  }
  EXPECT_THAT(answers, ElementsAre(Answer::yes, Answer::out_of_operations));
}

TEST_F(Exact, GivesUpOnAVeryDeepExpression) {
  Expr deep = i;
  for (int k = 0; k < 20'000; ++k) deep = detail::make(Op::max, {deep, detail::make(Op::neg, {deep})});
  EXPECT_EQ(decide(tiles(9, 8), deep >= 0, plenty).answer, Answer::out_of_operations);
}

}  // namespace
}  // namespace taut::test
