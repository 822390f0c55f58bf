// Regions and tails that users have seen other tensor compilers get wrong.
#include <set>

#include "tests/support/testing.h"

namespace taut::test {
namespace {

using enum DType;

Axis fuse_and_split(const Stage& stage, int64_t factor) { return stage.split(stage.fuse(stage.loops()), factor).first; }

TEST(Regions, ProducerOfAFusedAndSplitLoopHoldsOneTile) {
  const auto [a, p, q] = Chain({12, 6});
  for (const int factor : {3, 9, 10, 12}) {
    Schedule s({q});
    s[p].compute_at(s[q], fuse_and_split(s[q], factor));
    EXPECT_EQ(held_by(s, p), factor);
    EXPECT_EQ(evaluations_of(s, {a, q}, p), 72);
    EXPECT_TRUE(matches_reference(s, {a, q}));
  }
}

TEST(Regions, ChainOfFusedAndSplitStagesComputesEachElementOnce) {
  const auto chain = [](int64_t rows) {
    const Tensor a = placeholder({rows, 30522}, f16, "A");
    const Tensor logs = compute(a.shape(), [&](Expr i, Expr j) { return log(a(i, j)); }, "logs");
    const Tensor halves = compute(a.shape(), [&](Expr i, Expr j) { return logs(i, j) * 0.5; }, "halves");
    const Tensor roots = compute(a.shape(), [&](Expr i, Expr j) { return exp(halves(i, j)); }, "roots");
    Schedule s({roots});
    const Axis tile = fuse_and_split(s[roots], 2048);
    for (const Tensor& stage : {logs, halves}) {
      fuse_and_split(s[stage], 2048);
      s[stage].compute_at(s[roots], tile);
    }
    return std::tuple{s, std::vector{a, roots}, std::vector{logs, halves}};
  };

  const auto [s, arguments, producers] = chain(1024);
  const Kernel kernel = build(s, arguments, {.checked = true});
  kernel(Array({1024, 30522}, f16), Array({1024, 30522}, f16));
  for (const Tensor& stage : producers) {
    EXPECT_EQ(held_by(s, stage), 2048);
    EXPECT_EQ(evaluations_in(kernel, stage), 31'254'528);
  }
  const auto small = chain(2);
  EXPECT_TRUE(matches_reference(std::get<0>(small), std::get<1>(small), {.tolerance = 4e-3}));
}

TEST(Regions, RemainderReadsOnlyTheBlockThatItStaysIn) {
  const auto extent_read = [](int first, int count) {
    const Tensor p = plus_one(placeholder({10}, f32), "P");
    const Tensor c = compute({count}, [&](Expr i) { return p((i + first) % 10); });
    Schedule s({c});
    s[p].keep_box();
    return extents_of(s, p)[0];
  };
  EXPECT_EQ(extent_read(13, 3), 3);
  EXPECT_EQ(extent_read(3, 9), 10);
}

TEST(Regions, FusedReductionOverSymbolicSizesHoldsAConstantTile) {
  const Tensor a = placeholder({size_var("nx"), size_var("ny")}, f32, "A");
  const Tensor mask = compute(a.shape(), [&](Expr x, Expr y) { return select(a(x, y) > 0, 1, 0); }, "mask");
  const Axis x = reduce_axis(a.shape()[0]);
  const Axis y = reduce_axis(a.shape()[1]);
  const Tensor count = compute({}, [&] { return sum(mask(x, y), {x, y}); });
  Schedule s({count});
  s[mask].compute_at(s[count], fuse_and_split(s[count], 8));
  EXPECT_EQ(held_by(s, mask), 8);
  EXPECT_TRUE(matches_reference(s, {a, count}));
}

TEST(Regions, SplitOfAProducerDoesNotWidenItsRegion) {
  const Tensor a = placeholder({64}, f32, "A");
  const Tensor b = copy_of(a, "B");
  const Tensor c = compute({8, 8}, [&](Expr x, Expr y) { return a(8 * x + y) + b(8 * x + y); });
  Schedule s({c});
  s[b].split(b.axis(0), 8);
  s[b].compute_at(s[c], c.axis(1));
  EXPECT_EQ(held_by(s, b), 1);
  EXPECT_TRUE(matches_reference(s, {a, c}));
}

TEST(Regions, FusedTileLoopsOverSymbolicSizesHoldAConstantTile) {
  const auto [a, p, c] = Chain({size_var("M"), size_var("N")});
  Schedule s({c});
  const auto [yo, xo, yi, xi] = s[c].tile(c.axis(0), c.axis(1), 64, 16);
  s[p].compute_at(s[c], s[c].fuse({yo, xo}));
  EXPECT_THAT(extents_of(s, p), ElementsAre(64, 16));
  EXPECT_TRUE(matches_reference(s, {a, c}, {.inputs = {{a, counting(f32, {70, 37})}}}));
}

TEST(Regions, IndexComputedInFloatsTakesASlotPerRead) {
  const Tensor image = placeholder({200, 200}, f32, "image");
  const auto nearest = [](const Expr& v) { return cast(i32, floor(2 * cast(f32, v) + 0.5)); };
  const Tensor resized = compute({100, 100}, [&](Expr y, Expr x) { return image(nearest(y), nearest(x)); });
  Schedule s({resized});
  const Tensor cache = s.cache_read(image, "local", {resized});
  s[cache].compute_at(s[resized], s[resized].tile(resized.axis(0), resized.axis(1), 10, 10)[1]);
  EXPECT_EQ(held_by(s, cache), 100);
  EXPECT_TRUE(matches_reference(s, {image, resized}));
}

TEST(Regions, PadsDoNotGrowTheConvolutionsBeforeThem) {
  const auto convolve = [](const Tensor& x, int width) {
    const Tensor weights = placeholder({64, 64, width, width}, f32);
    const Axis c = reduce_axis(64);
    const Axis dy = reduce_axis(width);
    const Axis dx = reduce_axis(width);
    return compute({1, 64, 56, 56}, [&](Expr n, Expr f, Expr i, Expr j) {
      return sum(x(n, c, i + dy, j + dx) * weights(f, c, dy, dx), {c, dy, dx});
    });
  };
  const auto pad = [](const Tensor& x) {
    return compute({1, 64, 58, 58}, [&](Expr n, Expr c, Expr i, Expr j) {
      return select(i >= 1 && i < 57 && j >= 1 && j < 57, x(n, c, i - 1, j - 1), 0);
    });
  };
  const Tensor first = convolve(placeholder({1, 64, 56, 56}, f32), 1);
  const Tensor first_padded = pad(first);
  const Tensor second = convolve(first_padded, 3);
  const Tensor second_padded = pad(second);
  const Schedule s({convolve(second_padded, 3)});
  for (const Tensor& stage : {first_padded, second_padded}) {
    EXPECT_THAT(extents_of(s, stage), ElementsAre(1, 64, 58, 58));
  }
  for (const Tensor& stage : {first, second}) EXPECT_THAT(extents_of(s, stage), ElementsAre(1, 64, 56, 56));
}

TEST(Regions, CacheForAPadStaysInsideItsSource) {
  const Tensor a = placeholder({64}, f32, "A");
  const Tensor p = compute({66}, [&](Expr i) { return select(0 < i && i < 65, a(i - 1), 0); });
  Schedule s({p});
  EXPECT_EQ(held_by(s, s.cache_read(a, "local", {p})), 64);
  EXPECT_TRUE(matches_reference(s, {a, p}));
}

TEST(Regions, StridedReadComputesOnlyWhatIsRead) {
  const Tensor a = placeholder({15}, f32, "A");
  const Tensor b = plus_one(a, "B");
  const Tensor c = compute({5, 3}, [&](Expr i, Expr j) { return 2 * b(i + 5 * j); }, "C");
  Schedule s({c});
  s[b].compute_at(s[c], c.axis(0));
  EXPECT_EQ(held_by(s, b), 3);
  EXPECT_EQ(evaluations_of(s, {a, c}, b), 15);
  EXPECT_TRUE(matches_reference(s, {a, c}));

  std::set<std::string> loop_names;
  std::istringstream words(printed(lower(s, {a, c})));
  for (std::string word; words >> word;) {
    if (word == "for" && words >> word) loop_names.insert(word);
  }
  EXPECT_EQ(loop_names.size(), 3);
}

TEST(Regions, CacheForAPaddedPoolIsClippedAtTheBorder) {
  const Tensor a = placeholder({224, 224}, f32, "A");
  const Axis dy = reduce_axis(-1, 2);
  const Axis dx = reduce_axis(-1, 2);
  const Tensor pool = compute(a.shape(), [&](Expr y, Expr x) {
    const Expr inside = y + dy >= 0 && y + dy < 224 && x + dx >= 0 && x + dx < 224;
    return reduce_max(select(inside, a(y + dy, x + dx), lowest(f32)), {dy, dx});
  });
  Schedule s({pool});
  const Tensor cache = s.cache_read(a, "local", {pool});
  s[cache].compute_at(s[pool], s[pool].tile(pool.axis(0), pool.axis(1), 8, 8)[1]);
  EXPECT_THAT(extents_of(s, cache), ElementsAre(10, 10));
  EXPECT_EQ(evaluations_of(s, {a, pool}, cache), 77'284);
  EXPECT_TRUE(matches_reference(s, {a, pool}));
}

TEST(Regions, ProducerInsideOneOfItsReadersIsRefusedWithTheLegalPlaces) {
  const Tensor f = compute({8}, [](Expr x) { return x; }, "first");
  const Tensor g = copy_of(f, "second");
  const Tensor h = compute({8, 8}, [&](Expr, Expr x) { return g(x) + f(x); }, "h");
  Schedule s({h});
  s[g].compute_at(s[h], h.axis(0));
  s[f].compute_at(s[h], h.axis(1));
  EXPECT_REFUSED(infer_bound(s), here(-1), "second", "root", "h." + h.axis(0).name());
}

TEST(Regions, ProducerInsideOneOfTwoOutputsIsRefused) {
  const auto [input, a, c] = Chain({8});
  const Tensor t = copy_of(a, "other_output");
  Schedule s({c, t});
  s[a].compute_at(s[c], c.axis(0));
  EXPECT_REFUSED(infer_bound(s), here(-1), "other_output");
}

TEST(Tails, SplitByMoreThanTheExtentAddsNoTripsAndNoGuard) {
  const auto [a, b, c] = Chain({8});
  Schedule s({c});
  s[b].split(b.axis(0), 32);
  s[c].split_parts(c.axis(0), 32);
  for (const Tensor& stage : {b, c}) {
    const std::vector<Write> writes = writes_to(stage, lower(s, {a, c}));
    EXPECT_THAT(writes, ElementsAre(Field(&Write::loops, "8")));
    EXPECT_FALSE(writes[0].guarded);
  }
  EXPECT_TRUE(matches_reference(s, {a, c}));
}

TEST(Tails, SplitOfASplitKeepsBothGuards) {
  const Axis k = reduce_axis(100);
  const Tensor total = compute({}, [&] { return sum(k, {k}); });
  Schedule s({total});
  s[total].split(s[total].split(k, 48).second, 32);
  EXPECT_THAT(result_of(s, {total}), ElementsAre(4950));
}

TEST(Tails, ReductionInATailIsInitialisedOnlyInRange) {
  const Tensor a = placeholder({101, 7}, f32, "A");
  const Tensor b = row_sums(a, "B");
  const Tensor c = copy_of(b, "C");
  Schedule s({c});
  s[b].compute_at(s[c], s[c].split(c.axis(0), 100).second);
  EXPECT_EQ(evaluations_of(s, {a, c}, b), 101);
  EXPECT_TRUE(matches_reference(s, {a, c}));
}

TEST(Tails, ProducerInATailTouchesNoRowPastTheEnd) {
  const Tensor a = placeholder({100, 100}, u8, "A");
  const Tensor b = copy_of(a, "B");
  const Tensor c = copy_of(b, "C");
  Schedule s({c});
  s[b].compute_at(s[c], s[c].split(c.axis(0), 64).second);
  EXPECT_EQ(evaluations_of(s, {a, c}, b), 10'000);
  EXPECT_TRUE(matches_reference(s, {a, c}));
}

TEST(Tails, FullVectorsHaveNoGuardAndTheTailIsAVectorToo) {
  const Tensor a = placeholder({255}, f32, "A");
  const Tensor b = placeholder({255}, f32, "B");
  const Tensor c = op::add(a, b);
  Schedule s({c});
  s[c].vectorize(s[c].split(c.axis(0), 64).second);
  const std::vector<Write> writes = writes_to(c, lower(s, {a, b, c}));
  EXPECT_EQ(writes[0].loops, "3, vectorized 64");
  EXPECT_FALSE(writes[0].guarded);
  EXPECT_THAT(writes, Each(Field(&Write::vectorized, true)));
  EXPECT_TRUE(matches_reference(s, {a, b, c}));
}

TEST(Tails, MatrixProductOfOddSizeIsVectorizedThroughout) {
  const Tensor a = placeholder({127, 127}, f32, "A");
  const Tensor c = matrix_product(a, a, "C");
  Schedule s({c});
  const Axis lanes = s[c].split(c.axis(1), 32).second;
  s[c].reorder({c.reduce_axis(0), lanes}).vectorize(lanes);
  const std::vector<Write> writes = writes_to(c, lower(s, {a, c}));
  EXPECT_THAT(writes[0].loops, ::testing::StartsWith("127, 3, "));
  EXPECT_FALSE(writes[0].guarded);
  EXPECT_THAT(writes, Each(Field(&Write::vectorized, true)));
  EXPECT_TRUE(matches_reference(s, {a, c}));
}

TEST(Tails, VectorizedProducerOfASymbolicTileIsExact) {
  const Expr n = size_var("n");
  const Tensor a = placeholder({n}, u8, "A");
  const Tensor b = copy_of(a, "B");
  const Tensor c = copy_of(b, "C");
  Schedule s({c});
  s[b].compute_at(s[c], s[c].split(c.axis(0), 256).first).vectorize(s[b].split(b.axis(0), 8).second);
  EXPECT_EQ(held_by(s, b), 256);
  for (const int length : {0, 5, 256, 523}) {
    EXPECT_EQ(evaluations_of(s, {a, c}, b, {.sizes = {{n, length}}}), length);
    EXPECT_TRUE(matches_reference(s, {a, c}, {.sizes = {{n, length}}}));
  }
}

TEST(Tails, AttachmentFollowsItsLoopThroughASplitOrAFuse) {
  const auto [input, a, b] = Chain({6, 10});
  Schedule split({b});
  split[a].compute_at(split[b], b.axis(1));
  Schedule fused = split;
  split[b].split(b.axis(1), 4);
  fused[b].fuse({b.axis(0), b.axis(1)});
  for (const Schedule& s : {split, fused}) {
    EXPECT_EQ(held_by(s, a), 1);
    EXPECT_TRUE(matches_reference(s, {input, b}));
  }
}

}  // namespace
}  // namespace taut::test
