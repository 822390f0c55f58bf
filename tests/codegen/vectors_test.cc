// Vectors of odd lengths, under masks.
#include "codegen/cpu/jit.h"
#include "tests/codegen/programs.h"

namespace taut::test {
namespace {

using enum DType;

TEST(Gathers, MayHaveAnyNumberOfLanes) {
  const Tensor table = placeholder({256}, f32), picks = placeholder({56}, u8);
  const Tensor b = compute({56}, [&](Expr i) { return select(picks(i) > 2, table(picks(i)), 0); });
  const Schedule s({b});
  s[b].vectorize(b.axis(0));
  expect_right(s, {table, picks, b});
}

TEST(Masks, OfEightBytesSurviveBeingSpilled) {
  const Expr n = size_var("n"), m = size_var("m");
  const Tensor a = placeholder({4, n, m}, f64);
  const Tensor b = compute(a.shape(), [&](Expr i, Expr j, Expr k) { return cast(u8, a(i, j, k)) + 2; });
  const Tensor c = op::identity(b);
  const Schedule s({c});
  s[b].vectorize(s[b].split(b.axis(2), 8).second);
  expect_right(s, {a, c}, {.sizes = {{n, 3}, {m, 19}}});
#ifdef __x86_64__
  const std::string assembly = detail::assembly_of(*lower(s, {a, c}, {.cpu = "x86-64-v4"}).shared());
  EXPECT_THAT(assembly, Not(::testing::ContainsRegex("vmovdqu8\t%xmm[0-9]+, [^\n]*%k")));
#endif
}

TEST(Strides, MayBeMaskedAtAnyNumberOfLanes) {
  const Tensor x = placeholder({1, 2, 4, 112}, f32), w = placeholder({2, 1, 3, 3}, f32);
  const Tensor y = op::conv(x, w, {.strides = {2, 2}, .pad_before = {1, 1}, .pad_after = {1, 1}, .groups = 2});
  const Schedule s({y});
  s[stages_of(y)[0]].compute_inline();
  s[y].reorder({y.reduce_axis(0), y.reduce_axis(1), y.reduce_axis(2), y.axis(3)}).vectorize(y.axis(3));
  expect_right(s, {x, w, y});
}

}  // namespace
}  // namespace taut::test
