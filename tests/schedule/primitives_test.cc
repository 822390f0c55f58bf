// What each primitive does to the loops and the storage.
#include "tests/support/testing.h"

namespace taut::test {
namespace {

using enum DType;

std::string loops_of(const Schedule& s, const Tensor& input, const Tensor& output) {
  return writes_to(output, lower(s, {input, output}))[0].loops;
}

::testing::Matcher<std::vector<Axis>> Are(const std::vector<Axis>& expected) {
  return ::testing::Truly(
      [=](const std::vector<Axis>& loops) { return std::ranges::equal(loops, expected, std::equal_to<Axis>{}); });
}

// C = B + 1 = A + 2, of 12 x 20.
class Elementwise : public ::testing::Test, public Chain {
 protected:
  Elementwise() : Chain({12, 20}) {}
  ~Elementwise() override { EXPECT_TRUE(matches_reference(s, {a, c})); }

  Schedule s{c};
  Axis i = c.axis(0), j = c.axis(1);
};

TEST_F(Elementwise, EveryStageStartsWholeAndAtRoot) {
  EXPECT_THAT(s[c].loops(), Are({i, j}));
  EXPECT_THAT(extents_of(s, b), ElementsAre(12, 20));
  EXPECT_THAT(strides_of(s, b), ElementsAre(20, 1));
}

TEST_F(Elementwise, SplitPutsTheFactorInside) {
  const auto [outer, inner] = s[c].split(j, 5);
  EXPECT_THAT(s[c].loops(), Are({i, outer, inner}));
  EXPECT_EQ(loops_of(s, a, c), "12, 4, 5");
}

TEST_F(Elementwise, SplitPartsIsASplitByTheCeilingOfTheQuotient) {
  s[b].compute_at(s[c], s[c].split_parts(i, 5).first);
  EXPECT_THAT(extents_of(s, b), ElementsAre(3, 20));
  EXPECT_EQ(loops_of(s, a, c), "4, 3, 20");
}

TEST_F(Elementwise, FuseMakesOneLoopOfSeveral) {
  const auto [outer, inner] = s[c].split(j, 5);
  const Axis fused = s[c].fuse({i, outer, inner});
  EXPECT_THAT(s[c].loops(), Are({fused}));
  EXPECT_EQ(loops_of(s, a, c), "240");
}

TEST_F(Elementwise, ReorderLeavesUnnamedLoopsInPlace) {
  const auto [outer, inner] = s[c].split(j, 5);
  s[c].reorder({inner, i});
  EXPECT_THAT(s[c].loops(), Are({inner, outer, i}));
  EXPECT_EQ(loops_of(s, a, c), "5, 4, 12");
}

TEST_F(Elementwise, TileIsTwoSplitsAndAReorder) {
  const auto [yo, xo, yi, xi] = s[c].tile(i, j, 6, 4);
  EXPECT_THAT(s[c].loops(), Are({yo, xo, yi, xi}));
  EXPECT_EQ(loops_of(s, a, c), "2, 5, 6, 4");
}

TEST_F(Elementwise, MarksSayHowLoopsRun) {
  const auto [outer, inner] = s[c].split(j, 4);
  s[c].parallel(i).unroll(outer).vectorize(inner);
  const std::vector<Write> writes = writes_to(c, lower(s, {a, c}));
  EXPECT_EQ(writes.size(), 5);
  EXPECT_THAT(writes, Each(Field(&Write::loops, "parallel 12, vectorized 4")));
}

TEST_F(Elementwise, OuterLoopCanBeVectorized) {
  s[c].vectorize(i);
  EXPECT_THAT(writes_to(c, lower(s, {a, c})), Each(Field(&Write::vectorized, true)));
}

TEST_F(Elementwise, ComputeAtHoldsWhatOneIterationReads) {
  s[b].compute_at(s[c], i);
  EXPECT_THAT(extents_of(s, b), ElementsAre(1, 20));
  s[b].compute_at(s[c], j);
  EXPECT_THAT(extents_of(s, b), ElementsAre(1, 1));
  s[b].compute_root();
  EXPECT_THAT(extents_of(s, b), ElementsAre(12, 20));
}

TEST_F(Elementwise, InlinedStageIsNotInTheProgram) {
  s[b].compute_inline();
  EXPECT_THAT(printed(lower(s, {a, c})), Not(HasSubstr("B[")));
}

TEST_F(Elementwise, StagesAttachInsideAttachedStages) {
  const Tensor cache = s.cache_read(a, "local", {b});
  s[b].compute_at(s[c], s[c].split(i, 5).first);
  s[cache].compute_at(s[b], s[b].split(b.axis(0), 2).first);
  EXPECT_THAT(extents_of(s, cache), ElementsAre(2, 20));
  EXPECT_EQ(evaluations_of(s, {a, c}, cache), 240);
}

TEST_F(Elementwise, StorageAlignPadsAStrideToTheNextFit) {
  s[b].storage_align(b.axis(0), 16, 1);
  EXPECT_THAT(strides_of(s, b), ElementsAre(33, 1));
  s[b].storage_align(b.axis(0), 4, 0);
  EXPECT_THAT(strides_of(s, b), ElementsAre(20, 1));
}

TEST_F(Elementwise, ReorderStorageChangesTheStridesAlone) {
  s[b].reorder_storage({b.axis(1), b.axis(0)});
  EXPECT_THAT(extents_of(s, b), ElementsAre(12, 20));
  EXPECT_THAT(strides_of(s, b), ElementsAre(1, 12));
}

TEST_F(Elementwise, KeepBoxForgoesSlots) {
  s[b].compute_at(s[c], s[c].split(s[c].fuse({i, j}), 7).first);
  EXPECT_EQ(held_by(s, b), 7);
  s[b].keep_box();
  EXPECT_TRUE(is_box(s, b));
  EXPECT_THAT(extents_of(s, b), ElementsAre(2, 20));
}

TEST_F(Elementwise, CacheWriteLeavesTheOtherLoopsWithTheTensor) {
  const auto [outer, inner] = s[c].split(j, 8);
  const Tensor cache = s.cache_write(c, "local");
  s[cache].compute_at(s[c], outer);
  s[b].compute_at(s[cache], cache.axis(1));
  EXPECT_THAT(s[c].loops(), Are({i, outer, inner}));
  EXPECT_THAT(extents_of(s, cache), ElementsAre(1, 8));
  EXPECT_EQ(held_by(s, b), 1);
}

TEST_F(Elementwise, CopyOfAScheduleIsIndependent) {
  Schedule copy = s;
  copy[b].compute_at(copy[c], copy[c].split(i, 4).first);
  EXPECT_EQ(held_by(copy, b), 80);
  EXPECT_EQ(held_by(s, b), 240);
  EXPECT_THAT(s[c].loops(), Are({i, j}));
}

TEST_F(Elementwise, StageOutlivesItsSchedule) {
  const Stage stage = Schedule({c})[c];
  stage.split(i, 4);
  EXPECT_EQ(stage.loops().size(), 3);
}

TEST_F(Elementwise, SchedulePrintsEachStageWithItsPlaceAndLoops) {
  s[b].compute_at(s[c], s[c].split(j, 8).first).vectorize(b.axis(1));
  EXPECT_EQ(printed(s), R"(A: input
B: computed at C.i1_outer
  loops: i0, i1 (vectorized)
C: computed at root
  split i1 by 8 -> i1_outer, i1_inner
  loops: i0, i1_outer, i1_inner
)");
}

TEST_F(Elementwise, BoundsPrintEachStageWithItsPlaceAndSize) {
  s[b].compute_at(s[c], s[c].split(i, 3).first).storage_align(b.axis(0), 32, 0);
  EXPECT_THAT(printed(infer_bound(s)),
              ::testing::ContainsRegex("B +C.i0_outer .*i0_outer \\* 3.* 3 x 20 .*32.* 96 +384"));
}

// C = A B, of 10 x 9 with a reduction of 14.
class Product : public ::testing::Test {
 protected:
  ~Product() override { EXPECT_TRUE(matches_reference(s, {a, b, c})); }

  Tensor a = placeholder({10, 14}, f32, "A"), b = placeholder({14, 9}, f32, "B"), c = matrix_product(a, b, "C");
  Schedule s{c};
  Axis i = c.axis(0), j = c.axis(1), k = c.reduce_axis(0);
};

TEST_F(Product, CacheWriteTakesTheReductionLoopsAndWhatIsAttachedToThem) {
  const auto [ko, ki] = s[c].split(k, 4);
  const Tensor panel = s.cache_read(b, "local", {c});
  s[panel].compute_at(s[c], ko);
  const Tensor cache = s.cache_write(c, "local");
  EXPECT_THAT(s[c].loops(), Are({i, j}));
  EXPECT_THAT(s[cache].loops(), Are({cache.axis(0), cache.axis(1), ko, ki}));
  EXPECT_THAT(extents_of(s, panel), ElementsAre(4, 1));
}

TEST_F(Product, ReaderMeansWhicheverStageNowDoesItsReading) {
  const Tensor cache = s.cache_write(c, "local");
  const Tensor partial = s.rfactor(cache, s[cache].split(k, 7).first);
  const Tensor row = s.cache_read(a, "local", {c});
  s[row].compute_at(s[partial], partial.axis(1));
  EXPECT_THAT(extents_of(s, row), ElementsAre(1, 7));
}

TEST_F(Product, RfactorMakesTheLoopTheFirstAxisOfAPartial) {
  const auto [ko, ki] = s[c].split(k, 4);
  const Tensor partial = s.rfactor(c, ki);
  EXPECT_THAT(extents_of(s, partial), ElementsAre(4, 10, 9));
  EXPECT_THAT(s[partial].loops(), Are({ki, partial.axis(1), partial.axis(2), ko}));
  EXPECT_THAT(s[c].loops(), Are({i, j, s[c].reduce_axis(0)}));
  EXPECT_TRUE(c.reduce_axis(0).same_as(k));
  s[partial].parallel(partial.axis(0));
}

TEST_F(Product, RfactorAppliesToItsOwnResults) {
  const Tensor partial = s.rfactor(c, s[c].split(k, 3).first);
  EXPECT_THAT(extents_of(s, s.rfactor(c, s[c].split(s[c].reduce_axis(0), 2).second)), ElementsAre(2, 10, 9));
  EXPECT_THAT(extents_of(s, s.rfactor(partial, s[partial].reduce_axis(0))), ElementsAre(3, 5, 10, 9));
}

TEST_F(Product, PanelIsPackedByScheduling) {
  const Tensor panel = s.cache_read(a, "local", {c});
  const auto [io, ii] = s[c].split(i, 4);
  s[c].reorder({io, j, k, ii}).vectorize(ii);
  s[panel].compute_at(s[c], io).reorder_storage({panel.axis(1), panel.axis(0)}).pad_storage(panel.axis(0), 8);
  EXPECT_THAT(strides_of(s, panel), ElementsAre(1, 8));
  EXPECT_EQ(held_by(s, panel), 14 * 8);
}

TEST(Readers, CacheServesOnlyThoseNamed) {
  const Tensor a = placeholder({10}, f32, "A");
  const Tensor head = compute({3}, [&](Expr i) { return a(i); });
  const Tensor tail = compute({3}, [&](Expr i) { return a(i + 7); });
  Schedule s({head, tail});
  EXPECT_EQ(held_by(s, s.cache_read(a, "any name at all", {tail})), 3);
  EXPECT_TRUE(matches_reference(s, {a, head, tail}));
}

TEST(Readers, ProducerHoldsWhatAllOfThemRead) {
  const Tensor a = placeholder({34}, f32, "A");
  const Tensor p = plus_one(a, "P");
  const Tensor smooth = window_sums(p, 3, "smooth");
  const Tensor out = compute({32}, [&](Expr i) { return smooth(i) - p(i + 1); });
  Schedule s({out});
  const Axis tile = s[out].split(out.axis(0), 8).first;
  s[p].compute_at(s[out], tile);
  s[smooth].compute_at(s[out], tile);
  EXPECT_EQ(held_by(s, p), 10);
  EXPECT_TRUE(matches_reference(s, {a, out}));
}

TEST(Readers, OutputIsComputedWholeThoughAnotherReadsPartOfIt) {
  const Tensor a = placeholder({10}, f32, "A");
  const Tensor b = plus_one(a, "B");
  const Tensor c = compute({2}, [&](Expr i) { return b(i); });
  EXPECT_TRUE(matches_reference(Schedule({c, b}), {c, a, b}));
}

TEST(Reducers, AssociativeOneKeepsItsOrderWhenRegrouped) {
  const Tensor a = placeholder({3, 50}, i32, "A");
  const Axis k = reduce_axis(50);
  const auto compose = [](const Tuple& f, const Tuple& g) { return Tuple{f[0] * g[0], f[1] * g[0] + g[1]}; };
  const Reducer maps = Reducer::of_tuples({1, 0}, compose, Algebra::associative);
  const Tensor offset = compute({3}, [&](Expr i) { return reduce_tuple(maps, {a(i, k) * 2 + 1, a(i, k)}, {k})[1]; });

  Schedule factored({offset});
  factored.rfactor(offset, factored[offset].split(k, 8).first);
  Schedule vectorized({offset});
  vectorized[offset].vectorize(vectorized[offset].split(k, 8).second);
  EXPECT_TRUE(matches_reference(factored, {a, offset}));
  EXPECT_TRUE(matches_reference(vectorized, {a, offset}));
}

TEST(Reducers, MeanAndVarianceComeFromOnePass) {
  const Tensor a = placeholder({4, 37}, f64, "A");
  const Axis k = reduce_axis(37);
  const Reducer moments = Reducer::of_tuples(
      {0, 0, 0}, [](const Tuple& x, const Tuple& y) { return Tuple{x[0] + y[0], x[1] + y[1], x[2] + y[2]}; },
      Algebra::commutative,
      [](const Tuple& m) { return Tuple{m[1] / m[0], m[2] / m[0] - m[1] * m[1] / (m[0] * m[0])}; });
  const std::vector<Tensor> results = compute_tuple({4}, [&](Expr i) {
    return reduce_tuple(moments, {1.0, a(i, k), a(i, k) * a(i, k)}, {k}, {.where = a(i, k) > 0});
  });
  Schedule s(results);
  const auto [outer, inner] = s[results[0]].split(k, 8);
  const Tensor partial = s.rfactor(results[0], outer);
  s[partial].vectorize(inner);
  EXPECT_TRUE(matches_reference(s, {a, results[0], results[1]}));
}

// A full block would take hours.
TEST(Rfactor, LastBlockStopsWhereTheValuesDo) {
  const Tensor x = placeholder({2, size_var("n")}, f32, "X"), sums = row_sums(x, "sums");
  Schedule s({sums});
  s.rfactor(sums, s[sums].split(sums.reduce_axis(0), int64_t{1} << 40).first);
  EXPECT_THAT(result_of(s, {x, sums}, {{{x, counting(f32, {2, 3})}}}), ElementsAre(3, 12));
}

}  // namespace
}  // namespace taut::test
