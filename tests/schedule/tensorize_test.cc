// Loops that become calls of an intrinsic.
#include <atomic>

#include "tests/support/intrinsics.h"
#include "tests/support/testing.h"

namespace taut::test {
namespace {

using enum DType;

// A 4 x 4 x 4 product that counts its calls. `error` is added to one element of each tile.
struct ProductUnit {
  explicit ProductUnit(float error = 0, const IntrinsicOptions& options = {}) {
    const auto function = [this, error](const std::vector<BufferWindow>& in, const BufferWindow& out) {
      for (int n = 0; n < 64; ++n) {
        out.at<float>(n / 16, n / 4 % 4) += in[0].at<float>(n / 16, n % 4) * in[1].at<float>(n % 4, n / 4 % 4);
      }
      out.at<float>(1, 2) += error;
      ++calls;
    };
    intrinsic = Intrinsic(matrix_product(x, y, "mma"), {x, y}, function, options);
  }

  // Gives the loop over the tiles of the reduction.
  Axis apply_to(const Stage& stage) const {
    const auto [io, jo, ii, ji] = stage.tile(stage.axis(0), stage.axis(1), 4, 4);
    const auto [ko, ki] = stage.split(stage.reduce_axis(0), 4);
    stage.reorder({ko, ii, ji, ki}).tensorize(ii, intrinsic);
    return ko;
  }

  Tensor x = placeholder({4, 4}, f32, "x"), y = placeholder({4, 4}, f32, "y");
  std::atomic<int> calls = 0;
  Intrinsic intrinsic;
};

struct TiledProduct {
  TiledProduct(const Expr& rows, const Expr& depth, const Expr& columns)
      : a(placeholder({rows, depth}, f32, "A")), b(placeholder({depth, columns}, f32, "B")) {}

  Tensor a, b, c = matrix_product(a, b, "C");
  Schedule s{c};
  std::vector<Tensor> arguments{a, b, c};
};

TEST(Tensorize, CallsTheIntrinsicOnceForEachTileWholeOrNot) {
  for (const auto& [rows, depth, columns] : {std::array{8, 8, 4}, {9, 6, 7}, {1, 5, 3}, {3, 1, 1}}) {
    ProductUnit unit;
    const TiledProduct p(rows, depth, columns);
    unit.apply_to(p.s[p.c]);
    result_of(p.s, p.arguments);
    EXPECT_EQ(unit.calls, ((rows + 3) / 4) * ((depth + 3) / 4) * ((columns + 3) / 4));
    EXPECT_TRUE(matches_reference(p.s, p.arguments));
  }
}

TEST(Tensorize, TakesSymbolicSizesAndThreads) {
  ProductUnit unit;
  const Expr m = size_var("m"), k = size_var("k");
  const TiledProduct p(m, k, 6);
  unit.apply_to(p.s[p.c]);
  p.s[p.c].parallel(p.s[p.c].loops()[0]);
  for (const int64_t depth : {0, 9}) EXPECT_TRUE(matches_reference(p.s, p.arguments, {.sizes = {{m, 10}, {k, depth}}}));
}

TEST(Tensorize, ReadsRingsThatAnEngineFills) {
  ProductUnit unit;
  TiledProduct p(9, 14, 7);
  const SimulatedCopyEngine engine;
  const Axis ko = unit.apply_to(p.s[p.c]);
  for (const Tensor& input : {p.a, p.b}) {
    p.s[p.s.cache_read(input, "local", {p.c})].compute_at(p.s[p.c], ko).copy_with(engine).ring_buffer(2);
  }
  EXPECT_TRUE(matches_reference(p.s, p.arguments));
  EXPECT_EQ(engine.most_in_flight(), 4);
}

TEST(Tensorize, MatchesOtherNamesOrdersLayoutsAndIndexArithmetic) {
  ProductUnit unit;
  const Tensor a = placeholder({2, 8, 16}, f32, "A"), b = placeholder({9, 8}, f32, "B");
  const Axis r = reduce_axis(8, "r");
  const auto element = [&](Expr y, Expr x) { return sum(b(8 - x, (r * 4 + 3) / 4) * a(1, r, y * 2), {r}); };
  const Tensor c = compute({8, 8}, element, "C");
  const Schedule s({c});
  unit.apply_to(s[c]);
  EXPECT_TRUE(matches_reference(s, {a, b, c}));
  EXPECT_GT(unit.calls, 0);
}

TEST(Tensorize, KeepsAWiderStateThanTheResult) {
  const Tensor a = placeholder({6, 7}, f16, "A"), x = placeholder({4, 4}, f16, "x"), sums = row_sums(a, "S");
  const Axis k = reduce_axis(4);
  const Tensor tile = compute({4}, [&](Expr i) { return sum(x(i, k), {k}, {.accumulator = f32}); }, "sum4");
  const Schedule s({sums});
  const auto [io, ko, ii, ki] = s[sums].tile(sums.axis(0), sums.reduce_axis(0), 4, 4);
  s[sums].tensorize(ii, evaluated_intrinsic(tile, {x}));
  EXPECT_TRUE(matches_reference(s, {a, sums}));
}

// Zeros would be the maximum of negative numbers, and would meet the infinity in a convolution.
TEST(Tensorize, DoesNotPadAReductionWhereZerosWouldShow) {
  const auto maximum = [](const Tensor& x, const Tensor& w, const Axis& k, const Expr& i) {
    return reduce_max(x(i + k) * w(k), {k});
  };
  const auto convolution = [](const Tensor& x, const Tensor& w, const Axis& k, const Expr& i) {
    return sum(x(i + k) * w(k), {k});
  };
  for (const auto& reduction : {+maximum, +convolution}) {
    const auto slide = [&](const Tensor& x, const Tensor& w) {
      const Axis k = reduce_axis(w.shape()[0]);
      return compute({x.shape()[0] - w.shape()[0] + 1}, [&](Expr i) { return reduction(x, w, k, i); });
    };
    const Tensor x = placeholder({3}, f32), w = placeholder({2}, f32);
    const Tensor a = placeholder({5}, f32), b = placeholder({3}, f32), c = slide(a, b);
    const Schedule s({c});
    s[c].tensorize(s[c].tile(c.axis(0), c.reduce_axis(0), 2, 2)[2], evaluated_intrinsic(slide(x, w), {x, w}));
    const Array signal = vector_of(f32, {-1, -2, -3, -INFINITY, -5});
    EXPECT_TRUE(matches_reference(s, {a, b, c}, {.inputs = {{a, signal}, {b, filled(f32, {3}, 1)}}}));
  }
}

TEST(Tensorize, ShowsWhereTheStageAndTheIntrinsicDiffer) {
  ProductUnit unit;
  const Tensor a = placeholder({8, 8}, f32, "A");
  const Axis k = reduce_axis(8, "k");
  const Tensor c = compute({8, 8}, [&](Expr i, Expr j) { return sum(a(i, k) * abs(a(k, j)), {k}); }, "C");
  const Schedule s({c});
  unit.apply_to(s[c]);
  EXPECT_REFUSED(lower(s, {a, c}), "C.tensorize(i0_inner, mma)", "the intrinsic has y(k, i1)", "C has abs(A(");

  const Tensor wide = placeholder({8, 8}, f64, "W"), d = matrix_product(wide, wide, "D");
  const Schedule other({d});
  unit.apply_to(other[d]);
  EXPECT_REFUSED(lower(other, {wide, d}), "reduces into f32, but D reduces into f64");
}

TEST(Tensorize, CheckedBuildReportsAFunctionThatBreaksItsDefinition) {
  const auto run = [](ProductUnit&& unit, bool checked) {
    const TiledProduct p(4, 4, 4);
    unit.apply_to(p.s[p.c]);
    return result_of(p.s, p.arguments, {.inputs = {{p.a, filled(f32, {4, 4}, 1)}, {p.b, filled(f32, {4, 4}, 2)}}},
                     {.checked = checked})[6];
  };
  EXPECT_EQ(run(ProductUnit(0.5), false), 8.5);
  EXPECT_REFUSED(run(ProductUnit(0.5), true), "intrinsic mma", "at (1, 2) of a tile of C", "gives 8.5", "gives 8");
  EXPECT_REFUSED(run(ProductUnit(NAN, {.tolerance = 0.1}), true), "gives nan");
  EXPECT_EQ(run(ProductUnit(0.5, {.tolerance = 0.1}), true), 8.5);
}

TEST(Tensorize, IsNotExportedAndIsReplayedByName) {
  ProductUnit unit;
  TiledProduct p(8, 8, 8), again(8, 8, 8);
  unit.apply_to(p.s[p.c]);
  EXPECT_REFUSED(export_kernel(p.s, p.arguments, testing::TempDir() + "k.o"), "the intrinsic mma",
                 "cannot be exported");
  const Trace trace = Trace::from_text(p.s.trace().to_text());
  EXPECT_THAT(trace.as_cpp(), HasSubstr(", mma_intrinsic);"));
  EXPECT_REFUSED(again.s.replay(trace), here(), "the intrinsic mma, and 0 of that name");
  again.s.replay(trace, {.intrinsics = {unit.intrinsic}});
  EXPECT_EQ(printed(lower(again.s, again.arguments)), printed(lower(p.s, p.arguments)));
}

TEST(Intrinsic, MustBeOneFixedTileOfItsInputs) {
  const IntrinsicFunction nothing = [](const auto& /*in*/, const auto& /*out*/) {};
  const Tensor x = placeholder({4}, f32, "x"), y = plus_one(x, "y"), open = placeholder({size_var("n")}, f32, "open");
  EXPECT_REFUSED(Intrinsic(y, {x}, nullptr), here(), "no function");
  EXPECT_REFUSED(Intrinsic(Tensor(), {x}, nothing), here(), "null");
  EXPECT_REFUSED(Intrinsic(x, {x}, nothing), here(), "one value per element");
  EXPECT_REFUSED(Intrinsic(y, {}, nothing), here(), "reads x");
  EXPECT_REFUSED(Intrinsic(plus_one(y, "z"), {y}, nothing), here(), "reads y");
  EXPECT_REFUSED(Intrinsic(y, {x, x}, nothing), here(), "twice");
  EXPECT_REFUSED(Intrinsic(plus_one(open, "z"), {open}, nothing), here(), "fixed amount");
  EXPECT_REFUSED(Intrinsic(y, {x}, nothing, {.tolerance = -1}), here(), "tolerance");
  EXPECT_REFUSED(Schedule({y})[y].tensorize(y.axis(0), Intrinsic()), here(), "null");
}

}  // namespace
}  // namespace taut::test
