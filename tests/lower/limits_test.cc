// What is too large is refused with an Error.
#include "runtime/limits.h"

#include "tests/support/testing.h"

namespace taut::test {
namespace {

using enum DType;

TEST(Limits, RankIsBounded) {
  EXPECT_EQ(placeholder(std::vector<int64_t>(detail::max_rank, 1), f32).rank(), detail::max_rank);
  EXPECT_REFUSED(placeholder(std::vector<int64_t>(detail::max_rank + 1, 1), f32), here(), "limit");
}

TEST(Limits, DepthOfAnExpressionIsBounded) {
  Expr e = placeholder({}, f32)();
  EXPECT_REFUSED(for (int k = 0; k <= detail::max_expression_depth; ++k) e = sqrt(e), here(), "limit");
}

TEST(Limits, SizeOfAnInlinedStageIsBounded) {
  std::vector<Tensor> chain{placeholder({int64_t{1} << 40}, u8, "A")};
  for (int k = 39; k > 0; --k) {
    const Tensor last = chain.back();
    chain.push_back(compute({int64_t{1} << k}, [&](Expr i) { return last(2 * i) + last(2 * i + 1); }));
  }
  const Schedule s({chain.back()});
  for (size_t k = 1; k + 1 < chain.size(); ++k) s[chain[k]].compute_inline();
  EXPECT_REFUSED(lower(s, {chain.front(), chain.back()}), "limit");
}

TEST(Limits, NumberOfSplitsIsBounded) {
  const Tensor b = Chain({8}).b;
  const Stage stage = Schedule({b})[b];
  EXPECT_REFUSED(for (int k = 0; k <= detail::max_loops_per_stage; ++k) stage.split(stage.loops()[0], 1), "limit");
}

TEST(Limits, DepthOfAttachmentsIsBounded) {
  std::vector<Tensor> chain{placeholder({2}, f32, "A")};
  for (int k = 0; k < detail::max_loop_depth + 2; ++k) chain.push_back(plus_one(chain.back(), {}));
  const Schedule s({chain.back()});
  for (size_t k = 1; k + 1 < chain.size(); ++k) s[chain[k]].compute_at(s[chain[k + 1]], chain[k + 1].axis(0));
  EXPECT_REFUSED(infer_bound(s), here(-1), "limit");
}

TEST(Limits, UnrolledSizeIsBounded) {
  const auto [a, b, c] = Chain({1000, 1000});
  const Schedule s({c});
  s[c].unroll(c.axis(0)).unroll(c.axis(1));
  EXPECT_REFUSED(lower(s, {a, c}), here(-1), "limit");
}

TEST(Limits, BufferSizeIsBounded) {
  const auto total_of_cube = [](const Tensor& a) {
    const Expr n = a.shape()[0];
    return row_sums(
        row_sums(row_sums(compute({n, n, n}, [&](Expr i, Expr, Expr k) { return a(i) * a(k); }, "cube"), {}), {}), {});
  };
  const Tensor fixed = placeholder({50'000}, f32);
  const Tensor sized = placeholder({size_var("n")}, f32);
  const Tensor of_fixed = total_of_cube(fixed);
  const Tensor of_sized = total_of_cube(sized);
  EXPECT_REFUSED(lower(Schedule({of_fixed}), {fixed, of_fixed}), "cube", "limit");
  EXPECT_REFUSED(build(Schedule({of_sized}), {sized, of_sized})(Array({3'000'000}, f32), Array({}, f32)), "cube");
}

}  // namespace
}  // namespace taut::test
