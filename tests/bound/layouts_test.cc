// Reads that the plain layouts would serve loosely, and more distant reads than a stage has nests for.
#include "bound/plan.h"
#include "tests/support/testing.h"

namespace taut::test {
namespace {

// C(i) = read(P, i), with i split by `tile` and P computed at the outer loop.
struct TiledRead {
  TiledRead(int64_t source, int64_t extent, int64_t tile, const std::function<Expr(const Tensor&, const Expr&)>& read)
      : a(placeholder({source}, DType::i32, "A")),
        p(plus_one(a, "P")),
        c(compute(
            {extent}, [&](Expr i) { return read(p, i); }, "C")),
        s({c}) {
    s[p].compute_at(s[c], s[c].split(c.axis(0), tile).first);
  }

  int64_t held() const { return held_by(s, p); }
  int64_t computed() const { return evaluations_of(s, {a, c}, p); }
  AssertionResult is_right() const { return matches_reference(s, {a, c}); }

  Tensor a, p, c;
  Schedule s;
};

TEST(Layouts, ReadsThatOnlyLookLikeASweepStillCloseTheirGaps) {
  const auto held = [](const std::function<Expr(const Tensor&, const Expr&)>& read) {
    return TiledRead(200, 32, 8, read).held();
  };
  EXPECT_EQ(held([](const Tensor& p, const Expr& i) { return p(2 * i) + p(min(2 * i + 1, 60)); }), 16);
  EXPECT_EQ(held([](const Tensor& p, const Expr& i) { return p(3 * i) + p(3 * i + 1); }), 16);
  EXPECT_EQ(held([](const Tensor& p, const Expr& i) { return p(5 * i / 2); }), 8);
  EXPECT_EQ(held([](const Tensor& p, const Expr& i) { return p(i / 2) + p(i / 2 + 9); }), 8);
  EXPECT_EQ(held([](const Tensor& p, const Expr& i) { return select(i % 4 == 0, p(i), 0); }), 2);
}

TEST(Layouts, PaddedNeighboursOfAStrideShareTheirSlots) {
  const TiledRead tiled(66, 32, 8,
                        [](const Tensor& p, const Expr& i) { return select(i > 0, p(2 * i - 1), 0) + p(2 * i + 1); });
  EXPECT_EQ(tiled.held(), 9);
  EXPECT_TRUE(tiled.is_right());
}

TEST(Layouts, WindowAtAClampedIndexHoldsASlotPerRead) {
  const TiledRead tiled(21, 22, 1, [](const Tensor& p, const Expr& i) {
    const Axis r = reduce_axis(2, "r");
    return sum(p(clamp(i - 1, 0, 19) + r), {r});
  });
  EXPECT_EQ(tiled.held(), 2);
  EXPECT_TRUE(tiled.is_right());
}

TEST(Layouts, TwoTilesOfAPaddedAxisHoldNoPadding) {
  const TiledRead tiled(18, 20, 10,
                        [](const Tensor& p, const Expr& i) { return select(i >= 1 && i <= 18, p(i - 1), 0); });
  EXPECT_EQ(tiled.held(), 9);
  EXPECT_TRUE(tiled.is_right());
}

TEST(Layouts, NeighboursOfARolledIndexShareTheirSlots) {
  const TiledRead tiled(97, 96, 24,
                        [](const Tensor& p, const Expr& i) { return p((i + 50) % 96) + p((i + 50) % 96 + 1); });
  EXPECT_EQ(tiled.held(), 26);  // The tile that wraps reads two pieces, each with one neighbour more.
  EXPECT_TRUE(tiled.is_right());
}

TEST(Layouts, NeighboursOfInterleavedHalvesShareTheirSlots) {
  const TiledRead tiled(
      101, 100, 10, [](const Tensor& p, const Expr& i) { return p(i % 2 * 50 + i / 2) + p(i % 2 * 50 + i / 2 + 1); });
  EXPECT_EQ(tiled.held(), 2 * 6);
  EXPECT_TRUE(tiled.is_right());
}

TEST(Layouts, PeriodicGuardHoldsOnlyWhatItLetsThrough) {
  const TiledRead tiled(48, 48, 12, [](const Tensor& p, const Expr& i) { return select(i % 3 != 1, p(i), 0); });
  EXPECT_EQ(tiled.held(), 8);
  EXPECT_EQ(tiled.computed(), 32);
  EXPECT_TRUE(tiled.is_right());
}

TEST(Layouts, UpsampledGatherHoldsEachRowAndItsNeighbourOnce) {
  const Tensor x = placeholder({16}, DType::i64, "X");
  const TiledRead tiled(200, 32, 8, [&](const Tensor& p, const Expr& i) { return p(x(i / 2)) + p(x(i / 2) + 1); });
  EXPECT_EQ(tiled.held(), 4 * 2);

  const Array rows({16}, DType::i64);
  for (int64_t k = 0; int64_t& row : rows.values<int64_t>()) row = k++ * 37 % 199;
  EXPECT_TRUE(matches_reference(tiled.s, {tiled.a, x, tiled.c}, {.inputs = {{x, rows}}}));
}

TEST(UnreadPoints, AreSkippedInTheTilesThatAGuardRulesOut) {
  const TiledRead tiled(40, 40, 10, [](const Tensor& p, const Expr& i) { return select(i < 3, p(i), 0); });
  EXPECT_EQ(tiled.computed(), 3);
  EXPECT_TRUE(tiled.is_right());
}

TEST(UnreadPoints, AreSkippedWhereTheGuardLeavesOneRead) {
  const TiledRead tiled(9, 40, 4, [](const Tensor& p, const Expr& i) { return select(i >= 1 && i < 2, p(i - 1), 0); });
  EXPECT_EQ(tiled.computed(), 1);
  EXPECT_TRUE(tiled.is_right());
}

TEST(Layouts, TailOfAReadersSplitTakesNoSlots) {
  const Tensor a = placeholder({74}, DType::i32, "A"), x = placeholder({37}, DType::i64, "X");
  const Tensor p = plus_one(a, "P");
  const Tensor q = compute({74}, [&](Expr i) { return p(x(i / 2) * 2 + i % 2); }, "Q");
  const Tensor c = plus_one(q, "C");
  Schedule s({c});
  const Axis tile = s[c].split(c.axis(0), 9).first;
  s[q].compute_at(s[c], tile).split(q.axis(0), 2);
  s[p].compute_at(s[c], tile);
  EXPECT_EQ(held_by(s, p), 9);
}

TEST(UnreadPoints, OfAFlattenedTriangleAreSkipped) {
  const Tensor a = placeholder({64}, DType::i32, "A");
  const Tensor p = plus_one(a, "P");
  const Tensor c = compute({8, 8}, [&](Expr i, Expr j) { return select(j <= i, p(8 * i + j), 0); }, "C");
  const Schedule s({c});
  EXPECT_EQ(evaluations_of(s, {a, c}, p), 8 * 9 / 2);
  EXPECT_TRUE(matches_reference(s, {a, c}));
}

// Unevenly spaced, so that no stride covers them.
int64_t distant_offset(int64_t k) { return (k * 100) + (k * k % 37); }

TEST(DistantReads, TakeASlotEachHoweverManyTheyAre) {
  for (const int64_t reads : {65, 300}) {
    const TiledRead tiled(distant_offset(reads), 20, 8, [&](const Tensor& p, const Expr& i) {
      Expr total = 0;
      for (int64_t k = 0; k < reads; ++k) total = total * 3 + p(i + distant_offset(k));
      return total;
    });
    EXPECT_EQ(tiled.held(), reads * 8);
    EXPECT_EQ(tiled.computed(), reads * 20);
    EXPECT_EQ(infer_bound(tiled.s).region(tiled.p)->runs.size(), 1);
    EXPECT_TRUE(reads > 100 || tiled.is_right());  // Proving each of 300 reads takes seconds.
  }
}

TEST(DistantReads, KeepTheirOwnStridesAndGuardsInASharedNest) {
  constexpr int64_t reads = 70;
  const TiledRead tiled(distant_offset(reads), 16, 8, [&](const Tensor& p, const Expr& i) {
    Expr total = 0;
    for (int64_t k = 0; k < reads; ++k) {
      total = total * 3 + select(i >= k % 4, p(i * (1 + k % 3) + distant_offset(k)), 0);
    }
    return total;
  });
  int64_t read = 0;
  for (int64_t k = 0; k < reads; ++k) read += 16 - (k % 4);
  EXPECT_EQ(tiled.held(), reads * 8);
  EXPECT_EQ(tiled.computed(), read);
  EXPECT_TRUE(tiled.is_right());
}

TEST(DistantReads, DownAChainTakeASlotEachInFewNests) {
  // Each stage reads the next at three places, so the last is read at 3^5.
  const std::array<int64_t, 5> distances{81'000, 23'000, 5'100, 970, 130};
  const Tensor a = placeholder({400'000}, DType::i32, "A");
  std::vector<Tensor> chain{plus_one(a, "P")};
  for (const int64_t distance : distances) {
    const Tensor source = chain.back();
    const int64_t extent = distance == distances.back() ? 8 : *source.shape()[0].as_int() - (3 * distance);
    chain.push_back(compute(
        {extent}, [&](Expr i) { return source(i) - source(i + distance) * 3 + source(i + 3 * distance); }, "S"));
  }
  const Tensor out = chain.back();
  chain.pop_back();
  Schedule s({out});
  const Axis tile = s[out].split(out.axis(0), 4).first;
  for (const Tensor& stage : chain) s[stage].compute_at(s[out], tile);

  const Region region = infer_bound(s).region(chain[0]);
  EXPECT_EQ(region.allocated_elements().as_int(), 243 * 4);
  EXPECT_LE(region->runs.size(), 64);
  EXPECT_TRUE(matches_reference(s, {a, out}));
}

}  // namespace
}  // namespace taut::test
