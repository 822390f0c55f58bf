// Wide choices among reads become branches.
#include "tests/support/testing.h"

namespace taut::test {
namespace {

using ::testing::SizeIs;
using enum DType;

// 1 + the concatenation of 20 parts, of 1 to 3 rows or columns each.
struct Joined {
  Joined(const Expr& other_extent, int axis) {
    for (int k = 0; k < 20; ++k) {
      const Expr own = 1 + k % 3;
      arguments.push_back(placeholder(axis == 0 ? Shape{own, other_extent} : Shape{other_extent, own}, f32));
    }
    whole = op::concat(arguments, axis);
    result = plus_one(whole, "result");
    arguments.push_back(result);
  }

  std::vector<Tensor> arguments;
  Tensor whole, result;
};

TEST(Branches, GiveEachPartOfAWideConcatenationItsOwnStore) {
  const auto [arguments, whole, result] = Joined(16, 0);
  Schedule s({result});
  s[whole].compute_inline();
  s[result].vectorize(result.axis(1));
  EXPECT_THAT(writes_to(result, lower(s, arguments)),
              ::testing::AllOf(SizeIs(20), Each(Field(&Write::vectorized, true))));
  EXPECT_TRUE(matches_reference(s, arguments));
}

TEST(Branches, BecomeOneLoopForEachPartOfALongConcatenation) {
  std::vector<Tensor> arguments;
  Given given;
  for (int k = 0; k < 40; ++k) {
    const Expr length = size_var();
    arguments.push_back(placeholder({length}, i32));
    given.sizes.push_back({length, k % 4});
  }
  const Tensor whole = arguments.emplace_back(op::concat(arguments));
  const Schedule s({whole});
  const Program program = lower(s, arguments);
  EXPECT_THAT(writes_to(whole, program), ::testing::AllOf(SizeIs(40), Each(Field(&Write::guarded, false))));
  EXPECT_EQ(occurrences(printed(program), " if "), 0);
  EXPECT_TRUE(matches_reference(s, arguments, given));
}

// The first k for which key(i) <= k picks a(k + i % 2), and the read for any other k could be out of range.
TEST(Branches, ALongChainOfSelectsReadsOnlyTheArmThatItTakes) {
  constexpr int arms = 150;
  const Tensor a = placeholder({arms}, i32, "A"), key = placeholder({16}, i32, "key");
  const Given given{
      .inputs = {{key, array_of(i32, {16}, {0, 1, 2, 31, 32, 33, 64, 65, 99, 148, 149, 150, -5, 7, 7, 999})}}};
  for (const bool goes_on_if_true : {false, true}) {
    const Tensor b = compute({16}, [&](const Expr& i) {
      Expr chain = -1;
      for (int k = arms - 1; k >= 0; --k) {
        const Expr arm = a(k + (i % 2));
        chain = goes_on_if_true ? select(key(i) > k, chain, arm) : select(key(i) <= k, arm, chain);
      }
      return chain;
    });
    const Schedule s({b});
    EXPECT_EQ(result_of(s, {a, key, b}, given).back(), -1);
    EXPECT_TRUE(matches_reference(s, {a, key, b}, given));
    s[b].vectorize(s[b].split(b.axis(0), 8).second);
    EXPECT_TRUE(matches_reference(s, {a, key, b}, given));
  }
}

TEST(Branches, KeepTheResultUnderEverySchedule) {
  for (const int axis : {0, 1}) {
    for (const int factor : {1, 4, 16}) {
      const auto [arguments, whole, result] = Joined(size_var("n"), axis);
      Schedule s({result});
      const auto [outer, inner] = s[result].split(result.axis(1), factor);
      s[result].vectorize(inner);
      EXPECT_TRUE(matches_reference(s, arguments)) << axis << ", " << factor;
      s[whole].compute_at(s[result], outer);
      EXPECT_TRUE(matches_reference(s, arguments)) << axis << ", " << factor;
      s[whole].compute_inline();
      EXPECT_TRUE(matches_reference(s, arguments)) << axis << ", " << factor;
    }
  }
}

TEST(Branches, AreLeftOutWhereTheyWouldCopyMuchCode) {
  const Tensor a = placeholder({64, 64}, f32, "A");
  const Tensor b = compute({64}, [&](const Expr& i) {
    Expr shared = a(i, 0);
    for (int k = 1; k < 64; ++k) shared = shared * a(i, k) + exp(a(k, i) * 0.01);
    Expr chosen = shared;
    for (int k = 1; k < 24; ++k) chosen = select(i == k, shared + a(k, k), chosen);
    return chosen;
  });
  EXPECT_THAT(writes_to(b, lower(Schedule({b}), {a, b})), SizeIs(::testing::Lt(24)));
}

}  // namespace
}  // namespace taut::test
