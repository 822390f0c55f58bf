// A scatter or an extern stage at a loop of its reader does not repeat all its work in each iteration.
#include "tests/support/testing.h"

namespace taut::test {
namespace {

using ::testing::Contains;

ScatterOptions adding() {
  return {.combine = [](Expr present, Expr value) { return present + value; }};
}

// H has 64 bins and 1,024 updates, and is computed at the loop of C, which reads one bin. Each update reads one element
// of W, which is computed just inside the updates' loop. So the evaluations of W count the updates that were made.
struct AttachedHistogram {
  explicit AttachedHistogram(const std::function<Expr(Expr position, Expr pixel)>& bin)
      : h(scatter(
            zeros, {1024}, [&](Expr p) { return Update{{bin(p, cast(DType::i64, pixels(p)))}, weights(p)}; }, adding(),
            "H")) {
    s[h].compute_at(s[c], c.axis(0));
    s[weights].compute_at(s[h], h.reduce_axis(0));
  }

  int64_t updates() const { return evaluations_of(s, {pixels, c}, weights); }
  void expect_right_and_proved() const {
    EXPECT_TRUE(matches_reference(s, {pixels, c}));
    EXPECT_TRUE(verify_bounds(s).proved()) << verify_bounds(s);
  }

  Tensor pixels = placeholder({1024}, DType::u8, "A");
  Tensor weights = compute({1024}, [&](Expr p) { return cast(DType::i32, pixels(p)) + 1; }, "W");
  Tensor zeros = compute({64}, [](Expr /*bin*/) { return cast(DType::i32, 0); }, "Z");
  Tensor h;
  Tensor c = plus_one(h, "C");
  Schedule s{c};
};

Expr bin_of_position(const Expr& position, const Expr& /*pixel*/) { return position / 16; }
Expr bin_of_pixel(const Expr& /*position*/, const Expr& pixel) { return pixel / 4; }

TEST(AttachedScatter, MakesOnlyTheUpdatesThatCanLandInItsRegion) {
  const AttachedHistogram histogram(bin_of_position);
  EXPECT_EQ(histogram.updates(), 1024);
  EXPECT_EQ(held_by(histogram.s, histogram.h), 1);
  EXPECT_THAT(explain(histogram.s).stage(histogram.h).reasons, Contains(HasSubstr("only the updates that can land")));
  histogram.expect_right_and_proved();
}

TEST(AttachedScatter, IsComputedOnceWhereDataPicksTheBins) {
  const AttachedHistogram histogram(bin_of_pixel);
  EXPECT_EQ(histogram.updates(), 1024);
  const StageExplanation h = explain(histogram.s).stage(histogram.h);
  EXPECT_EQ(h.computed_at, "root");
  EXPECT_THAT(h.reasons, Contains(HasSubstr("it must be computed whole, and once is enough")));
  histogram.expect_right_and_proved();
}

TEST(AttachedScatter, MakesEachUpdateOnceWhateverItsIndices) {
  using Bin = Expr (*)(Expr, Expr);
  for (const Bin bin : std::initializer_list<Bin>{
           [](Expr p, Expr /*pixel*/) { return p % 64; },
           [](Expr p, Expr /*pixel*/) { return 63 - (p / 16); },
           [](Expr p, Expr pixel) { return min((p / 16) + (pixel % 2), 63); },
       }) {
    const AttachedHistogram histogram(bin);
    EXPECT_EQ(histogram.updates(), 1024) << infer_bound(histogram.s);
    histogram.expect_right_and_proved();
  }
}

TEST(AttachedScatter, TakesItsProducersAlongWhenItMovesOut) {
  const AttachedHistogram histogram(bin_of_pixel);
  const Schedule& s = histogram.s;
  s[histogram.zeros].compute_at(s[histogram.c], histogram.c.axis(0));
  s[histogram.c].parallel(histogram.c.axis(0));
  EXPECT_EQ(evaluations_of(s, {histogram.pixels, histogram.c}, histogram.zeros), 64);
  histogram.expect_right_and_proved();
}

TEST(AttachedScatter, StillFailsOnAnUpdateThatNothingReads) {
  const Tensor bins = placeholder({2, 4}, DType::i64, "bins");
  const Tensor h = scatter(
      op::full({2, 4}, 0, DType::i32), {2, 4}, [&](Expr y, Expr x) { return Update{{y, bins(y, x)}, 1}; }, adding());
  const Tensor c = compute({4}, [&](Expr x) { return h(0, x); });
  Schedule s({c});
  s[h].compute_at(s[c], c.axis(0));
  const Array values = filled(DType::i64, {2, 4}, 0);
  values.values<int64_t>().back() = 9;  // In the row that is not read.
  EXPECT_REFUSED(build(s, {bins, c})(values, Array({4}, DType::i32)), "9");
}

// A bilateral grid of 4 x 4 cells with 8 bins each. The pixel's place picks the cell, and its value the bin.
struct BilateralGrid {
  int64_t updates(const Schedule& s, const Tensor& result) const {
    s[weights].compute_at(s[grid], grid.reduce_axis(1));
    EXPECT_TRUE(matches_reference(s, {image, result}));
    EXPECT_TRUE(verify_bounds(s).proved()) << verify_bounds(s);
    return evaluations_of(s, {image, result}, weights);
  }

  Tensor image = placeholder({32, 32}, DType::u8, "I");
  Tensor weights = compute({32, 32}, [&](Expr y, Expr x) { return cast(DType::i32, image(y, x)); }, "W");
  Tensor grid = scatter(
      op::full({4, 4, 8}, 0, DType::i32), {32, 32},
      [&](Expr y, Expr x) { return Update{{y / 8, x / 8, cast(DType::i64, image(y, x)) / 32}, weights(y, x)}; },
      adding(), "G");
};

TEST(AttachedScatter, OfABilateralGridTakesInEachPixelOnceAtAnyLoop) {
  const BilateralGrid bilateral;
  const Tensor& grid = bilateral.grid;
  const Tensor blurred =
      compute({4, 4, 7}, [&](Expr y, Expr x, Expr z) { return grid(y, x, z) + grid(y, x, z + 1); }, "B");
  for (const int axis : {0, 1, 2}) {
    Schedule s({blurred});
    s[grid].compute_at(s[blurred], blurred.axis(axis));
    EXPECT_EQ(bilateral.updates(s, blurred), 32 * 32) << "at axis " << axis;
    EXPECT_EQ(held_by(s, grid), axis == 0 ? 4 * 8 : 8) << "at axis " << axis;
  }
}

TEST(AttachedScatter, MovesOutOfAnOuterLoopThatOnlyRepeatsIt) {
  const BilateralGrid bilateral;
  const Tensor planes = compute({8, 4, 4}, [&](Expr z, Expr y, Expr x) { return bilateral.grid(y, x, z); }, "B");
  Schedule s({planes});
  s[bilateral.grid].compute_at(s[planes], planes.axis(2));
  EXPECT_EQ(bilateral.updates(s, planes), 32 * 32);
}

TEST(AttachedExternStage, IsCalledOnce) {
  int calls = 0;
  const auto counted = [&](const std::vector<Array>& inputs, const std::vector<Array>& outputs) {
    ++calls;
    reverse_elements(inputs, outputs);
  };
  const Tensor a = placeholder({64}, DType::f32, "A");
  const Tensor p = plus_one(a, "P");
  const Tensor e = extern_stage({64}, {DType::f32}, {p}, counted, "E")[0];
  const Tensor c = plus_one(e, "C");
  Schedule s({c});
  for (const Tensor& stage : {p, e}) s[stage].compute_at(s[c], c.axis(0));
  EXPECT_EQ(evaluations_of(s, {a, c}, p), 64);
  EXPECT_EQ(calls, 1);
  EXPECT_THAT(explain(s).stage(e).reasons, Contains(HasSubstr("it is computed at root and not at C.")));
  EXPECT_TRUE(matches_reference(s, {a, c}));
}

}  // namespace
}  // namespace taut::test
