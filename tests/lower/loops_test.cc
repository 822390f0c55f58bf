// The loops and buffers that lowering makes.
#include "tests/support/testing.h"

namespace taut::test {
namespace {

using enum DType;

TEST(Guards, SerialTilesHaveNoneButEndEarlyAtTheEdge) {
  const auto [a, b, c] = Chain({30, 50});
  Schedule s({c});
  s[b].compute_at(s[c], s[c].tile(c.axis(0), c.axis(1), 8, 16)[1]);
  for (const Tensor& stage : {b, c}) {
    EXPECT_THAT(writes_to(stage, lower(s, {a, c})), Each(Field(&Write::guarded, false)));
  }
  EXPECT_EQ(evaluations_of(s, {a, c}, b), 1500);
  EXPECT_TRUE(matches_reference(s, {a, c}));
}

TEST(Guards, FullVectorsOfASymbolicExtentHaveNoMask) {
  const auto [a, b, c] = Chain({size_var("n")});
  Schedule s({c});
  s[c].vectorize(s[c].split(c.axis(0), 16).second);
  const std::vector<Write> writes = writes_to(c, lower(s, {a, c}));
  EXPECT_THAT(writes, ElementsAre(Field(&Write::guarded, false), Field(&Write::guarded, true)));
  EXPECT_THAT(writes, Each(Field(&Write::vectorized, true)));
  EXPECT_TRUE(matches_reference(s, {a, c}));
}

TEST(Guards, InteriorOfAPadHasNone) {
  const Tensor a = placeholder({200}, f32, "A");
  const Tensor padded = compute({206}, [&](Expr i) { return select(i >= 3 && i < 203, a(i - 3), 0); }, "padded");
  Schedule s({padded});
  s[padded].vectorize(s[padded].split(padded.axis(0), 8).second);
  EXPECT_THAT(
      writes_to(padded, lower(s, {a, padded})),
      ::testing::Contains(::testing::AllOf(Field(&Write::loops, "24, vectorized 8"), Field(&Write::guarded, false))));
  EXPECT_TRUE(matches_reference(s, {a, padded}));
}

TEST(Vectors, BecomeVectorInstructionsWithAMaskedTail) {
  const auto [a, b, c] = Chain({size_var("n")});
  Schedule s({c});
  s[c].vectorize(s[c].split(c.axis(0), 8).second);
  const std::string ir = build(s, {a, c}).llvm_ir();
  EXPECT_THAT(ir, HasSubstr("fadd <8 x float>"));
  EXPECT_THAT(ir, HasSubstr("llvm.masked.store"));
}

TEST(Vectors, StopWhereTheLastLanesRangeEndsEvenIfThatIsClamped) {
  const Tensor a = placeholder({100, 8}, f32, "A");
  const auto prefix = [&](Expr i) {
    const Axis k = reduce_axis(min(i + 1, 100), "k");
    return sum(a(k, i % 8), {k});
  };
  const Tensor b = compute({128}, prefix, "B");
  Schedule s({b});
  const Axis lane = s[b].split(b.axis(0), 8).second;
  s[b].reorder({b.reduce_axis(0), lane}).vectorize(lane);
  EXPECT_THAT(printed(lower(s, {a, b})), Not(HasSubstr("..100 {")));
  EXPECT_TRUE(matches_reference(s, {a, b}));
}

TEST(Vectors, LongLoopIsCutIntoSeveral) {
  const auto [a, b, c] = Chain({1000});
  Schedule s({c});
  s[c].vectorize(c.axis(0));
  EXPECT_THAT(writes_to(c, lower(s, {a, c})), Each(Field(&Write::vectorized, true)));
  EXPECT_TRUE(matches_reference(s, {a, c}));
}

TEST(Addresses, ReshapeOfSymbolicSizesIsOneContiguousRun) {
  const Expr rows = size_var("rows");
  const Expr columns = size_var("columns");
  const Expr planes = size_var("planes");
  const Tensor a = placeholder({planes, rows, columns, 3}, f32, "A");
  const Tensor flat = op::reshape(a, {planes * rows * columns * 3});
  const Schedule s({flat});
  EXPECT_THAT(writes_to(flat, lower(s, {a, flat})), Each(Field(&Write::divides, false)));
  EXPECT_TRUE(matches_reference(s, {a, flat}));
}

TEST(Addresses, ClampsOfAChainStayOutOfItsOrigins) {
  const Expr n = size_var("n");
  std::vector<Tensor> chain{placeholder({n}, i32, "A")};
  for (const char* name : {"P", "Q", "R"}) {
    const Tensor last = chain.back();
    chain.push_back(compute({n}, [&](Expr i) { return last(max(i - 1, 0)) + last(min(i + 1, n - 1)); }, name));
  }
  const Schedule s({chain[3]});
  const Axis tile = s[chain[3]].split(chain[3].axis(0), 32).first;
  for (const Tensor& stage : {chain[1], chain[2]}) s[stage].compute_at(s[chain[3]], tile);
  EXPECT_THAT(printed(infer_bound(s)), HasSubstr("(i0_outer * 32 - 2)"));
  EXPECT_EQ(held_by(s, chain[1]), 36);
  EXPECT_TRUE(matches_reference(s, {chain[0], chain[3]}, {.sizes = {{n, 70}}}));
}

TEST(Addresses, TileThatWrapsRoundARowIsCutIntoRuns) {
  const Tensor a = placeholder({6, 100}, f32, "A");
  const Tensor bias = placeholder({100}, f32, "bias");
  const Tensor p = compute(a.shape(), [&](Expr i, Expr j) { return a(i, j) + bias(j); }, "P");
  const Tensor c = copy_of(p, "C");
  Schedule s({c});
  s[p].compute_at(s[c], s[c].split(s[c].fuse(s[c].loops()), 48).first);
  EXPECT_EQ(held_by(s, p), 48);
  for (const Tensor& stage : {p, c}) {
    EXPECT_THAT(writes_to(stage, lower(s, {a, bias, c})), Each(Field(&Write::divides, false)));
  }
  EXPECT_TRUE(matches_reference(s, {a, bias, c}));
}

TEST(Slots, ProducerKeepsItsOwnSplitsAndVectors) {
  const auto [a, b, c] = Chain({6, 100});
  Schedule s({c});
  s[b].compute_at(s[c], s[c].split(s[c].fuse(s[c].loops()), 48).first);
  s[b].vectorize(s[b].split(b.axis(1), 16).second);
  EXPECT_EQ(held_by(s, b), 48);
  EXPECT_THAT(writes_to(b, lower(s, {a, c})), Each(Field(&Write::vectorized, true)));
  EXPECT_TRUE(matches_reference(s, {a, c}));
}

TEST(Slots, ConstantTileOfSymbolicSizesHasAConstantBuffer) {
  const auto [a, b, c] = Chain({size_var("rows"), size_var("columns")});
  Schedule s({c});
  const Tensor cache = s.cache_read(a, "local", {b});
  const Axis tile = s[c].split(s[c].fuse(s[c].loops()), 48).first;
  for (const Tensor& stage : {cache, b}) s[stage].compute_at(s[c], tile);
  EXPECT_EQ(held_by(s, b), 48);
  EXPECT_EQ(held_by(s, cache), 48);
  EXPECT_TRUE(matches_reference(s, {a, c}));
}

TEST(Slots, CacheOfATableStagesOnlyTheRowsGathered) {
  const Tensor table = placeholder({1000, 16}, f32, "table");
  const Tensor rows = placeholder({30}, i32, "rows");
  const Tensor picked = op::gather(table, rows, 0);
  Schedule s({picked});
  const Tensor cache = s.cache_read(table, "local", {picked});
  s[cache].compute_at(s[picked], s[picked].split(picked.axis(0), 4).first);
  EXPECT_THAT(extents_of(s, cache), ElementsAre(4, 16));
  EXPECT_TRUE(matches_reference(s, {table, rows, picked}));
  EXPECT_REFUSED(result_of(s, {table, rows, picked}, {.inputs = {{rows, filled(i32, {30}, 1000)}}}), "1000");
}

TEST(Slots, TransposedPairOfReadsHoldsTwoTiles) {
  const Tensor a = placeholder({32, 32}, f32, "A");
  const Tensor p = plus_one(a, "P");
  const Tensor c = compute({32, 32}, [&](Expr i, Expr j) { return p(i, j) + p(j, i); });
  Schedule s({c});
  s[p].compute_at(s[c], s[c].tile(c.axis(0), c.axis(1), 4, 4)[1]);
  EXPECT_EQ(held_by(s, p), 32);
  EXPECT_TRUE(matches_reference(s, {a, c}));
}

// P = A + 1, and C the sums of its 3 x 3 windows.
class SlidingWindow : public ::testing::Test {
 protected:
  ~SlidingWindow() override { EXPECT_TRUE(matches_reference(s, {a, c})); }

  Tensor a = placeholder({32, 22}, f32, "A"), p = plus_one(a, "P"), c = window_sums(p, 3, "C");
  Schedule s{c};
};

TEST_F(SlidingWindow, ComputesEachElementOnceInAtMostFourRows) {
  s[p].compute_at(s[c], c.axis(0));
  EXPECT_EQ(evaluations_of(s, {a, c}, p), 30 * 3 * 22);
  s[p].store_root();
  EXPECT_EQ(evaluations_of(s, {a, c}, p), 32 * 22);
  EXPECT_LE(held_by(s, p), 4 * 22);
}

TEST_F(SlidingWindow, SlidesAlongColumnsToo) {
  s[p].compute_at(s[c], c.axis(1)).store_at(s[c], c.axis(0));
  EXPECT_EQ(evaluations_of(s, {a, c}, p), 30 * 3 * 22);
  EXPECT_LE(held_by(s, p), 3 * 4);
}

TEST_F(SlidingWindow, StartsAfreshInEachParallelStrip) {
  const auto [strip, row] = s[c].split(c.axis(0), 8);
  s[c].parallel(strip);
  s[p].compute_at(s[c], row).store_at(s[c], strip).vectorize(s[p].split(p.axis(1), 8).second);
  EXPECT_EQ(evaluations_of(s, {a, c}, p), (30 + 4 * 2) * 22);
  EXPECT_LE(held_by(s, p), 4 * 22);
}

TEST_F(SlidingWindow, MovesByWholeTiles) {
  s[p].compute_at(s[c], s[c].split(c.axis(0), 4).first).store_root();
  EXPECT_EQ(evaluations_of(s, {a, c}, p), 32 * 22);
  EXPECT_LE(held_by(s, p), 8 * 22);
}

TEST_F(SlidingWindow, FeedsAnotherOne) {
  const Tensor middle = c;
  c = window_sums(middle, 3, "D");
  s = Schedule({c});
  for (const Tensor& stage : {p, middle}) s[stage].compute_at(s[c], c.axis(0)).store_root();
  EXPECT_EQ(evaluations_of(s, {a, c}, middle), 30 * 20);
  EXPECT_EQ(evaluations_of(s, {a, c}, p), 32 * 22);
}

TEST(ShiftedTail, ComputesAWholeLastTileWithoutAGuard) {
  const auto [a, b, c] = Chain({21});
  Schedule s({c});
  s[c].vectorize(s[c].split(c.axis(0), 8, {.tail = Tail::shift}).second);
  EXPECT_THAT(writes_to(c, lower(s, {a, c})), Each(Field(&Write::guarded, false)));
  EXPECT_EQ(evaluations_of(s, {a, c}, c), 24);
  EXPECT_TRUE(matches_reference(s, {a, c}));
}

TEST(ShiftedTail, CopesWithAnExtentShorterThanOneTile) {
  const Expr n = size_var("n");
  const auto [a, b, c] = Chain({n});
  Schedule s({c});
  s[b].compute_at(s[c], s[c].split(c.axis(0), 8, {.tail = Tail::shift}).first);
  for (const int length : {0, 3, 8, 21}) EXPECT_TRUE(matches_reference(s, {a, c}, {.sizes = {{n, length}}}));
}

TEST(ShiftedTail, NeverAddsToASumTwice) {
  const Tensor a = placeholder({21, 5}, f32, "A");
  const Tensor b = row_sums(a, "B");
  Schedule s({b});
  const auto [outer, inner] = s[b].split(b.axis(0), 8, {.tail = Tail::shift});
  s[b].reorder({b.reduce_axis(0), inner});
  EXPECT_TRUE(matches_reference(s, {a, b}));
  s[b].reorder({b.reduce_axis(0), outer});
  EXPECT_TRUE(matches_reference(s, {a, b}));
}

TEST(Padding, RoundsAnAxisUpAndFillsTheRest) {
  const auto [a, b, c] = Chain({3, 13});
  Schedule s({c});
  s[b].pad_storage(b.axis(1), 8, -7.5);
  EXPECT_THAT(strides_of(s, b), ElementsAre(16, 1));
  EXPECT_THAT(printed(lower(s, {a, c})), HasSubstr("-7.5"));
  EXPECT_TRUE(matches_reference(s, {a, c}));
}

TEST(Capacity, OfASymbolicStageIsCheckedAtTheCall) {
  const Expr n = size_var("n");
  const auto [a, b, c] = Chain({n});
  Schedule s({c});
  s[b].set_buffer_size(100);
  EXPECT_REFUSED(result_of(s, {a, c}, {.sizes = {{n, 123}}}), here(-1), "123", "100");
  EXPECT_TRUE(matches_reference(s, {a, c}, {.sizes = {{n, 100}}}));
}

// Two caches of 32 x 16 floats, 2,048 bytes each, that one stage reads.
class Scope : public ::testing::Test {
 protected:
  Tensor a = placeholder({64, 16}, f32, "A"), b = placeholder({64, 16}, f32, "B"), c = op::add(a, b);
  Schedule s{c};
  Tensor a_cache = s.cache_read(a, "local.UB", {c}), b_cache = s.cache_read(b, "local.UB", {c});

  Scope() {
    const Axis half = s[c].split(c.axis(0), 32).first;
    for (const Tensor& cache : {a_cache, b_cache}) s[cache].compute_at(s[c], half);
  }
};

TEST_F(Scope, HoldsBuffersThatFitExactly) {
  s.declare_scope("local.UB", {.capacity = 4096, .alignment = 32});
  EXPECT_TRUE(matches_reference(s, {a, b, c}));
}

TEST_F(Scope, ThatIsTooSmallListsTheBuffersAndTheLoopToSplit) {
  s.declare_scope("local.UB", {.capacity = 4095});
  EXPECT_REFUSED(lower(s, {a, b, c}), here(-1), "4095", "4096", a_cache.name(), b_cache.name(), "split", "i0_");
  EXPECT_EQ(held_by(s, a_cache), 512);
}

TEST_F(Scope, CountsWhatAlignmentWastes) {
  s.declare_scope("local.UB", {.capacity = 4096, .alignment = 4096});
  EXPECT_REFUSED(lower(s, {a, b, c}), here(-1), "local.UB");
}

TEST_F(Scope, CountsOnlyBuffersThatAreLiveTogether) {
  const Tensor first = copy_of(a, "first");
  const Tensor second = copy_of(first, "second");
  s = Schedule({second});
  s.cache_read(a, "local.UB", {first});
  s.cache_read(first, "local.UB", {second});
  s.declare_scope("local.UB", {.capacity = 4096});
  EXPECT_TRUE(matches_reference(s, {a, second}));
}

}  // namespace
}  // namespace taut::test
