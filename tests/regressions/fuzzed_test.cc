// Faults that random schedules have found, each at its smallest.
#include "tests/support/testing.h"

namespace taut::test {
namespace {

using enum DType;

TEST(Fuzzed, PartialWithNoReductionLoopLeftHasAStatePerLane) {
  const Tensor a = placeholder({4}, i32, "A");
  const Tensor total = row_sums(a, "total");
  Schedule s({total});
  const Tensor partial = s.rfactor(total, total.reduce_axis(0));
  s[partial].vectorize(partial.axis(0));
  EXPECT_TRUE(matches_reference(s, {a, total}));
}

TEST(Fuzzed, SlotsMayFollowAnInputThatIsFirstReadAfterThem) {
  const Tensor a = placeholder({16}, i32, "A");
  const Tensor x = placeholder({2}, u8, "X");
  const Tensor p = plus_one(a, "P");
  const Tensor c = compute({2}, [&](Expr i) { return p(i) + p(x(i) % 16); }, "C");
  const Schedule s({c});
  EXPECT_FALSE(is_box(s, p));
  EXPECT_TRUE(matches_reference(s, {a, x, c}));
}

TEST(Fuzzed, FactsAboutProductsOfSizesDoNotLeadInACircle) {
  const Expr n = size_var("n");
  const Expr m = size_var("m");
  const Tensor a = placeholder({n, m, 13}, i32, "A");
  const Tensor rows = op::reshape(a, {n * m, 13});
  const Tensor c = plus_one(rows, "C");
  const Schedule s({c});
  const Axis part = s[c].split_parts(c.axis(0), 8).first;
  s[c].vectorize(s[c].split(part, 2).second);
  EXPECT_TRUE(matches_reference(s, {a, c}, {.sizes = {{n, 4}, {m, 5}}}));
}

TEST(Fuzzed, SymbolicRegionAtRootIsNoLargerThanItsTensor) {
  const Expr n = size_var("n");
  const Tensor a = placeholder({n}, i32, "A");
  const Tensor p = plus_one(a, "P");
  const auto padded = [&](const Expr& i) { return select(0 <= i && i < n, p(i), 0); };
  const Tensor c = compute({n + 2}, [&](Expr i) { return padded(i) + padded(i - 1); }, "C");
  const Schedule s({c});
  s[c].split_parts(c.axis(0), 8);
  EXPECT_EQ(printed(infer_bound(s).region(p).allocated_elements()), "n");
  EXPECT_TRUE(matches_reference(s, {a, c}, {.sizes = {{n, 11}}}));
}

TEST(Fuzzed, SplittingAndFusingByTurnsKeepsNamesShort) {
  const Chain chain({64});
  const Schedule s({chain.c});
  Axis loop = chain.c.axis(0);
  for (int turn = 0; turn < 40; ++turn) {
    const auto [outer, inner] = s[chain.c].split(loop, 8);
    loop = s[chain.c].fuse({outer, inner});
  }
  EXPECT_LT(loop.name().size(), 100);
  EXPECT_TRUE(matches_reference(s, {chain.a, chain.c}));
}

TEST(Fuzzed, ChainOfSlidingWindowsComputesEachElementOnce) {
  std::vector<Tensor> chain{placeholder({200}, i32, "A")};
  for (int k = 0; k < 12; ++k) chain.push_back(window_sums(chain.back(), 3, "W" + std::to_string(k)));
  const Tensor out = chain.back();
  const Schedule s({out});
  const Axis tile = s[out].split(out.axis(0), 16).first;
  for (size_t k = 1; k + 1 < chain.size(); ++k) s[chain[k]].compute_at(s[out], tile).store_root();
  EXPECT_EQ(evaluations_of(s, {chain[0], out}, chain[1]), 198);
  EXPECT_TRUE(matches_reference(s, {chain[0], out}));
}

TEST(Fuzzed, ReadIsCheckedThoughArithmeticCancelsIt) {
  const Tensor a = placeholder({4}, i64, "A");
  const Tensor c = compute({4}, [&](Expr i) { return a(a(i)) % 1; }, "C");
  EXPECT_REFUSED(build(Schedule({c}), {a, c})(filled(i64, {4}, 9), Array({4}, i64)), "A(9)");
}

TEST(Fuzzed, RangeFromDataStaysInsideTheLoopsThatItDependsOn) {
  const Tensor a = placeholder({4, 5}, u8, "A");
  const auto some_rows = [&](Expr i, Expr j) {
    const Axis k = reduce_axis((a(i, 0) % 4) + 1, "k");
    return sum(a(k, j), {k});
  };
  const Tensor p = compute({4, 5}, some_rows, "P");
  const Tensor c = op::reshape(p, {10, 2});
  const Schedule s({c});
  s[p].reorder({p.reduce_axis(0), p.axis(1)}).compute_at(s[c], c.axis(0));
  EXPECT_TRUE(matches_reference(s, {a, c}));
}

TEST(Fuzzed, GuardedRangeFusesWithOneFromData) {
  const Tensor a = placeholder({4, 4}, u8, "A");
  const auto corner = [&](Expr i, Expr j) {
    const Axis y = reduce_axis(i + 1, "y");
    const Axis x = reduce_axis((a(0, j) % 4) + 1, "x");
    return sum(a(y, x), {y, x});
  };
  const Tensor c = compute({4, 4}, corner, "C");
  const Schedule s({c});
  s[c].reorder({c.axis(1), s[c].fuse({c.reduce_axis(0), c.reduce_axis(1)}), c.axis(0)});
  EXPECT_TRUE(matches_reference(s, {a, c}));
}

TEST(Fuzzed, RegionIsNeverSizedByTheLimitOnSizes) {
  const Expr n = size_var("n");
  const Expr m = size_var("m");
  const Tensor a = placeholder({n}, i32, "A");
  const Tensor x = placeholder({m}, i32, "X");
  const Tensor p = plus_one(a, "P");
  const Axis k = reduce_axis(m, "k");
  const Tensor c = compute({7}, [&](Expr i) { return sum(p((i + k) % n) * x(k), {k}); }, "C");
  const Tensor d = compute({n}, [&](Expr i) { return p((i + 2) % n) - p((i + 1) % n); }, "D");
  const Schedule s({c, d});
  EXPECT_EQ(printed(infer_bound(s).region(p).allocated_elements()), "n");
  EXPECT_TRUE(matches_reference(s, {a, x, c, d}, {.sizes = {{n, 8}, {m, 10}}}));
}

TEST(Fuzzed, ChecksInsideAnIndexSurviveSlots) {
  const Tensor a = placeholder({100}, i64, "A");
  const Tensor x = placeholder({4}, i64, "X");
  const Tensor p = plus_one(a, "P");
  for (const Tensor& c : {op::gather(p, x), compute({4}, [&](Expr i) { return p(x(x(i)) % 100); }, "C")}) {
    const Schedule s({c});
    s[c].vectorize(c.axis(0));
    EXPECT_FALSE(is_box(s, p));
    EXPECT_TRUE(matches_reference(s, {a, x, c}, {.inputs = {{x, counting(i64, {4})}}}));
    EXPECT_REFUSED(build(s, {a, x, c})(Array({100}, i64), filled(i64, {4}, 777), Array({4}, i64)), "777");
  }
}

TEST(Fuzzed, ClampOfOuterLoopsAloneTakesOnePlace) {
  const Tensor a = placeholder({6}, i32, "A");
  const Tensor p = plus_one(a, "P");
  const Tensor c = compute({72}, [&](Expr i) { return p(clamp((i % 8) - 1, 0, 5)); }, "C");
  const Schedule s({c});
  s[p].compute_at(s[c], c.axis(0));
  EXPECT_EQ(held_by(s, p), 1);
  EXPECT_TRUE(matches_reference(s, {a, c}));
}

TEST(Fuzzed, ExplainCountsNothingForATileThatLiesPastTheEnd) {
  const Expr n = size_var("n"), m = size_var("m");
  const Tensor a = placeholder({n, m, 7}, DType::i32), flat = op::reshape(a, {n * m, 7});
  const Tensor b = compute({n * m, 3}, [&](Expr i, Expr j) {
    return flat(min(i + 2, (n * m) - 1), 3 * j) + flat(i, 3 * j) +
           op::padded_at(flat, {4 * i, i + j}, {op::PadMode::reflect});
  });
  const Tensor c = compute({(n * m) - 1, 3}, [&](Expr i, Expr j) { return b(i + 1, j); });
  const Schedule s({c});
  s[flat].compute_at(s[b], s[b].split_parts(s[b].split(b.axis(0), 4).second, 2).first);
  const Given given{.sizes = {{n, 3}, {m, 5}}};
  EXPECT_EQ(explain(s, {.sizes = given.sizes}).stage(flat).computed, evaluations_of(s, {a, c}, flat, given));
}

TEST(Fuzzed, APointThatIslAddsToASetIsNoCounterexample) {
  const Tensor a = placeholder({5}, DType::i32), column = op::reshape(a, {5, 1});
  const Tensor b = compute({3, 3}, [&](Expr t, Expr i) { return column(i / 2, 0) + column(2 * i, 0) + column(t, 0); });
  const Schedule s({b});
  s[column].compute_at(s[b], b.axis(0));
  EXPECT_TRUE(matches_reference(s, {a, b}));
}

TEST(Fuzzed, NarrowOffsetsFromAGatherStayApart) {
  const Tensor a = placeholder({6, 8}, DType::u16), table = placeholder({8, 8}, DType::u16);
  const Tensor b = compute({6, 8}, [&](Expr i, Expr j) {
    const Expr row = cast(DType::i64, a(i, j)) % 8;
    return cast(DType::i32, a(i, cast(DType::i64, table(row, j)) % 8));
  });
  const Schedule s({b});
  s[b].vectorize(s[b].split(b.axis(1), 4).second);
  EXPECT_TRUE(matches_reference(s, {a, table, b}));
}

TEST(Fuzzed, ATraceKeepsTheFillOfATupleWhoseTypesDiffer) {
  const std::vector<Tensor> pair = compute_tuple({3}, [](Expr i) { return Tuple{i, cast(DType::f64, i)}; });
  const Tensor sum = compute({3}, [&](Expr i) { return cast(DType::f64, pair[0](i)) + pair[1](i); });
  const Schedule s({sum});
  s[pair[1]].pad_storage(pair[1].axis(0), 4, 0.5);
  Schedule replayed({sum});
  replayed.replay(s.trace());
  EXPECT_EQ(printed(lower(replayed, {sum})), printed(lower(s, {sum})));
}

}  // namespace
}  // namespace taut::test
