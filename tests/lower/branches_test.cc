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
