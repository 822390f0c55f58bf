// Boundary conditions, which cost something only at the border.
#include "tests/support/testing.h"

namespace taut::test {
namespace {

using enum op::PadMode;

TEST(Borders, GoOnWithoutEnd) {
  const Tensor x = taut::constant(array_of(DType::i32, {3}, {1, 2, 3}));
  const auto from_minus_four = [&](const op::PadOptions& options) {
    const Tensor y = compute({11}, [&](Expr i) { return op::padded_at(x, {i - 4}, options); });
    return result_of(Schedule({y}), {y});
  };
  EXPECT_THAT(from_minus_four({.value = 9}), ElementsAre(9, 9, 9, 9, 1, 2, 3, 9, 9, 9, 9));
  EXPECT_THAT(from_minus_four({edge}), ElementsAre(1, 1, 1, 1, 1, 2, 3, 3, 3, 3, 3));
  EXPECT_THAT(from_minus_four({reflect}), ElementsAre(1, 2, 3, 2, 1, 2, 3, 2, 1, 2, 3));
  EXPECT_THAT(from_minus_four({wrap}), ElementsAre(3, 1, 2, 3, 1, 2, 3, 1, 2, 3, 1));
  EXPECT_REFUSED(op::padded_at(x, {0, 0}), here(), "padded_at");
}

TEST(Borders, LeaveTheInsideWithoutMasksOrDivisions) {
  const Expr n = size_var("n");
  const Tensor a = placeholder({n}, DType::i32, "A");
  for (const op::PadMode mode : {op::PadMode::constant, edge, reflect, wrap}) {
    const Tensor b = compute(
        {n}, [&](Expr i) { return op::padded_at(a, {i - 2}, {mode}) - op::padded_at(a, {i + 1}, {mode}); }, "B");
    const Schedule s({b});
    s[b].vectorize(s[b].split(b.axis(0), 8).second);
    EXPECT_THAT(printed(lower(s, {a, b})),
                HasSubstr("= A[i0_outer * 8 + i0_inner - 2] - A[i0_outer * 8 + i0_inner + 1]\n"));
    for (const int64_t length : {0, 1, 2, 37}) EXPECT_TRUE(matches_reference(s, {a, b}, {.sizes = {{n, length}}}));
  }
}

TEST(Borders, LeaveTheInsideWithoutClampsWhereOneLiesInAnother) {
  const Expr n = size_var("n"), shift = size_var("shift"), start = size_var("start");
  const Tensor a = placeholder({n + 1}, DType::i32, "A"), sizes = placeholder({n, shift, start}, DType::u8, "sizes");
  const auto at = [&](const Expr& i) { return a(max(min(clamp(i + start, 0, 99) - shift, n), 0)); };
  const Tensor b = compute({100}, [&](Expr i) { return at(i - 2) + at(i - 1) + at(i) + at(i + 1) + at(i + 2); }, "B");
  const Schedule s({b});
  s[b].vectorize(s[b].split(b.axis(0), 8).second);
  EXPECT_THAT(printed(lower(s, {a, sizes, b})), ::testing::ContainsRegex("B[^(]* = (A[^(]*){5}\n"));
  for (const int64_t length : {0, 37, 120}) {
    EXPECT_TRUE(matches_reference(s, {a, sizes, b}, {.sizes = {{n, length}, {shift, 3}, {start, 1}}}));
  }
}

// An origin of max(shift - 1, 0) would put a clamp into the index of every lane.
TEST(Borders, LetAWindowAtASymbolicOffsetStartOutside) {
  const Expr shift = size_var("shift");
  const Tensor a = placeholder({shift + 100}, DType::i32, "A"), b = plus_one(a, "B");
  const Tensor sizes = placeholder({0, shift}, DType::u8, "sizes");
  const Tensor c = compute({64}, [&](Expr i) { return b(max(i + shift - 1, 0)) + b(i + shift + 1); }, "C");
  const Schedule s({c});
  EXPECT_THAT(printed(lower(s, {a, sizes, c})), HasSubstr("B[i0] = A[shift + i0 - 1] + 1\n"));
  for (const int64_t offset : {0, 1, 9}) EXPECT_TRUE(matches_reference(s, {a, sizes, c}, {.sizes = {{shift, offset}}}));
}

TEST(Borders, KeepTheRegionOfATileSmall) {
  const Tensor a = placeholder({64}, DType::i32, "A"), b = plus_one(a, "B");
  for (const op::PadMode mode : {op::PadMode::constant, edge, reflect, wrap}) {
    const Tensor c =
        compute({64}, [&](Expr i) { return op::padded_at(b, {i - 1}, {mode}) - op::padded_at(b, {i + 1}, {mode}); });
    const Schedule s({c});
    s[b].compute_at(s[c], s[c].split(c.axis(0), 8).first);
    EXPECT_LE(held_by(s, b), 16) << static_cast<int>(mode);
    EXPECT_TRUE(matches_reference(s, {a, c}));
  }
}

}  // namespace
}  // namespace taut::test
