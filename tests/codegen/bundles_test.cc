// Strided accesses that are moved together and transposed in registers.
#include "tests/codegen/programs.h"

namespace taut::test {
namespace {

using enum DType;

// B(i, j) = A(j, i), a tile at a time, with the lanes along either axis.
TEST(Bundles, TransposeTilesOfAnyShapeAndType) {
  struct Case {
    DType type;
    int64_t rows, unrolled, lanes;
  };
  for (const auto [type, rows, unrolled, lanes] : {Case{f32, 16, 16, 16},
                                                   {f64, 9, 4, 4},
                                                   {u8, 33, 32, 32},
                                                   {i16, 4, 4, 16},
                                                   {i32, 7, 7, 8},
                                                   {boolean, 3, 3, 8},
                                                   {f16, 13, 6, 4},
                                                   {f32, 2, 2, 2}}) {
    for (const bool gathers : {true, false}) {
      SCOPED_TRACE(::testing::Message() << type << " " << unrolled << " x " << lanes << " " << gathers);
      const Tensor a = placeholder(gathers ? Shape{2 * lanes, rows} : Shape{rows, 2 * lanes}, type, "A");
      const Tensor b = op::transpose(a, {1, 0});
      const Schedule s({b});
      const auto [yo, xo, row, lane] =
          gathers ? s[b].tile(b.axis(0), b.axis(1), unrolled, lanes) : s[b].tile(b.axis(1), b.axis(0), unrolled, lanes);
      s[b].unroll(row).vectorize(lane);
      expect_right(s, {a, b});
      EXPECT_THAT(printed(lower(s, {a, b})), HasSubstr("], ")) << "the rows are not one statement";
    }
  }
}

TEST(Bundles, MayHaveSymbolicOrNegativeStrides) {
  const Expr n = size_var("n");
  const Tensor a = placeholder({8, n}, f32, "A");
  const Tensor b = compute({n, 8}, [&](Expr i, Expr j) { return a(j, i) - (2 * a(7 - j, i)); });
  const Schedule s({b});
  s[b].unroll(s[b].split(b.axis(0), 8).second).vectorize(b.axis(1));
  expect_right(s, {a, b}, {.sizes = {{n, 19}}});
}

TEST(Bundles, DoNotJoinUpdatesOfOneAccumulator) {
  const Tensor a = placeholder({16, 8}, i32, "A");
  const Axis k = reduce_axis(8, "k");
  const Tensor b = compute({16}, [&](Expr i) { return sum(a(i, k), {k}); });
  const Schedule s({b});
  s[b].reorder({k, b.axis(0)}).unroll(k).vectorize(b.axis(0));
  expect_right(s, {a, b});
}

}  // namespace
}  // namespace taut::test
