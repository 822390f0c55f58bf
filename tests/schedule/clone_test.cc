// A second copy of a stage's computation, for some of its readers.
#include "tests/support/testing.h"

namespace taut::test {
namespace {

TEST(CloneIn, GivesEachReaderAStageThatCanGoInsideIt) {
  const Tensor a = placeholder({6, 5}, DType::f32, "A"), sums = row_sums(a, "S");
  const Tensor c = plus_one(sums, "C"), d = window_sums(sums, 2, "D");
  Schedule s({c, d});
  s[sums].split(sums.reduce_axis(0), 2);
  const Tensor clone = s.clone_in(sums, {d});
  s[sums].compute_at(s[c], c.axis(0));
  s[clone].compute_at(s[d], d.axis(0)).unroll(clone.reduce_axis(0));
  EXPECT_TRUE(matches_reference(s, {a, c, d}));
  EXPECT_EQ(evaluations_of(s, {a, c, d}, sums), 6);
  EXPECT_EQ(evaluations_of(s, {a, c, d}, clone), 10);
}

TEST(CloneIn, TakesAllResultsOfAStageAndKeepsItsChecks) {
  const Tensor x = placeholder({4}, DType::i32, "X");
  const auto pair = compute_tuple({4}, [&](Expr i) { return Tuple{x(x(i)), x(i) * 2}; }, "pair");
  const Tensor c = copy_of(pair[1], "C"), d = compute({4}, [&](Expr i) { return pair[0](i) - pair[1](i); }, "D");
  Schedule s({c, d});
  const Tensor clone = s.clone_in(pair[1], {d});
  EXPECT_EQ(clone.result(), 1);
  s[clone].compute_inline();
  s[pair[0]].compute_at(s[c], c.axis(0));
  for (const double last : {0, 4}) {
    EXPECT_TRUE(matches_reference(s, {x, c, d}, {.inputs = {{x, vector_of(DType::i32, {3, 1, 2, last})}}}));
  }
}

TEST(CloneIn, RefusesAnInputAStrangerAndTheOnlyReader) {
  const Chain chain({4});
  Schedule s({chain.c});
  EXPECT_REFUSED(s.clone_in(chain.a, {chain.b}), here(), "not made by compute");
  EXPECT_REFUSED(s.clone_in(chain.b, {chain.b}), here(), "B does not read B");
  EXPECT_REFUSED(s.clone_in(chain.b, {chain.c}), here(), "nothing else would read B");
}

}  // namespace
}  // namespace taut::test
