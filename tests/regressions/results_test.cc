// Reductions, caches and values that users have seen other tensor compilers get wrong, and graphs that they
// have seen them choke on.
#include <algorithm>
#include <cmath>

#include "tests/support/testing.h"

namespace taut::test {
namespace {

using enum DType;

// One reduction loop, run in each way that its reducer allows.
std::vector<Schedule> schedules_of_reduction(const Tensor& t) {
  std::vector<Schedule> all(6, Schedule({t}));
  const Axis k = t.reduce_axis(0);
  all[1][t].unroll(all[1][t].split(k, 2).second);
  all[2][t].vectorize(all[2][t].split(k, 4).second);
  all[3].rfactor(t, all[3][t].split(k, 3).first);
  all[4].rfactor(t, all[4][t].split(k, 3).second);
  all[5].cache_write(t, "local");
  return all;
}

TEST(Reductions, VectorizedReductionLoopAddsUpItsLanes) {
  const Tensor total = row_sums(constant(filled(f32, {128}, 1)), "total");
  Schedule s({total});
  s[total].vectorize(total.reduce_axis(0));
  EXPECT_THAT(result_of(s, {total}), ElementsAre(128));
}

TEST(Reductions, ParallelReductionLoopIsRefusedWithAHint) {
  const Tensor a = placeholder({8, 8}, f32);
  const Tensor c = matrix_product(a, a, "C");
  Schedule s({c});
  EXPECT_REFUSED((s[c].parallel(c.reduce_axis(0)), lower(s, {a, c})), here(), "rfactor");
}

TEST(Reductions, VectorizedLoopCannotBeFusedWithAReductionLoop) {
  const Tensor b = row_sums(placeholder({8, 8}, f32), "B");
  Schedule s({b});
  s[b].vectorize(b.axis(0));
  EXPECT_REFUSED(s[b].fuse({b.axis(0), b.reduce_axis(0)}), here());
}

TEST(Reductions, ReducerThatIsNotAssociativeCannotBeFactored) {
  const Tensor a = constant(counting(i32, {4}, 1));
  const Axis k = reduce_axis(4);
  const Reducer squares(0, [](Expr total, Expr v) { return total + v * v; });
  const Tensor total = compute({}, [&] { return reduce(squares, a(k), {k}); });
  Schedule s({total});
  const Axis outer = s[total].split(k, 2).first;
  EXPECT_REFUSED(s.rfactor(total, outer), here(), "associative");
  EXPECT_THAT(result_of(s, {total}), ElementsAre(30));
}

TEST(Reductions, FactoredLoopWithATailCountsEachValueOnce) {
  const Tensor a = constant(counting(i32, {15}));
  const Tensor total = row_sums(a, "total");
  Schedule s({total});
  const Tensor partial = s.rfactor(total, s[total].split(total.reduce_axis(0), 8).first);
  EXPECT_THAT(numbers_of(reference_of(partial)), ElementsAre(28, 77));
  EXPECT_THAT(result_of(s, {total}), ElementsAre(105));
}

TEST(Reductions, ParallelLoopInsideAReductionLoopInitialisesOnce) {
  const Tensor b = row_sums(constant(filled(f32, {96, 32}, 1)), "B");
  Schedule s({b});
  const auto [outer, inner] = s[b].split(b.axis(0), 32);
  s[b].reorder({b.reduce_axis(0), outer, inner}).parallel(outer);
  EXPECT_EQ(result_of(s, {b}), std::vector<double>(96, 32));
}

TEST(Reductions, RangeThatStartsAtAnAxisSurvivesASplit) {
  const Tensor a = constant(filled(f32, {10}, 1));
  const Tensor b = compute({10}, [&](Expr i) {
    const Axis k = reduce_axis(i, 10);
    return sum(a(k), {k});
  });
  for (const Axis& axis : {b.axis(0), b.reduce_axis(0)}) {
    Schedule s({b});
    s[b].split(axis, 256);
    EXPECT_THAT(result_of(s, {b}), ElementsAre(10, 9, 8, 7, 6, 5, 4, 3, 2, 1));
  }
}

TEST(Reductions, RangeFromDataIsNotReadInATail) {
  const Tensor a = placeholder({6}, f32, "A");
  const Tensor offsets = placeholder({4}, i32, "offsets");
  const Tensor b = compute({3}, [&](Expr i) {
    const Axis k = reduce_axis(offsets(i), offsets(i + 1));
    return sum(a(k), {k});
  });
  const Given given{.inputs = {{a, counting(f32, {6}, 1)}, {offsets, vector_of(i32, {0, 2, 2, 6})}}};
  for (const auto& [axis, factor] : {std::pair{b.axis(0), 4}, {b.axis(0), 2}, {b.reduce_axis(0), 4}}) {
    Schedule s({b});
    s[b].split(axis, factor);
    EXPECT_THAT(result_of(s, {a, offsets, b}, given), ElementsAre(3, 0, 18));
    EXPECT_TRUE(matches_reference(s, {a, offsets, b}, given));
  }
}

TEST(Reductions, BackwardRangeIsEmptyUnderEverySchedule) {
  const Tensor a = constant(filled(i32, {8}, 1));
  const Axis k = reduce_axis(5, 0);
  const Tensor b = compute({2}, [&](Expr) { return sum(a(k), {k}); });
  for (const Schedule& s : schedules_of_reduction(b)) EXPECT_THAT(result_of(s, {b}), ElementsAre(0, 0)) << s;
}

TEST(Reductions, ArgmaxOfAnInlinedStageComparesEqualValues) {
  const Tensor a = placeholder({9, 40}, f32, "A");
  const Tensor exps = compute(a.shape(), [&](Expr i, Expr j) { return exp(a(i, j)); });
  const Tensor best = op::argmax(exps, 1);
  Schedule s({best});
  s[exps].compute_inline();
  EXPECT_TRUE(matches_reference(s, {a, best}));
}

TEST(Reductions, ColumnArgmaxOfHalvesSurvivesAWriteCache) {
  const Tensor a = placeholder({40, 9}, f16, "A");
  const Tensor best = op::argmax(a, 0);
  Schedule s({best});
  s[s.cache_write(best, "local")].compute_at(s[best], s[best].split(best.axis(0), 4).first);
  EXPECT_TRUE(matches_reference(s, {a, best}));
}

TEST(Placement, ReversedReadFindsItsElement) {
  const Tensor f = compute({48, 48}, [](Expr y, Expr x) { return x + y; });
  const Tensor g = compute({48, 48}, [&](Expr y, Expr x) { return f(y, 47 - x); });
  Schedule s({g});
  s[f].compute_at(s[g], g.axis(1));
  EXPECT_EQ(result_of(s, {g}), numbers_of(reference_of(compute({48, 48}, [](Expr y, Expr x) { return y + 47 - x; }))));
}

TEST(Placement, WindowThatSlidesInsideAnotherIsRight) {
  const Tensor in = compute({24, 24}, [](Expr y, Expr x) { return 2 * x + 5 * y; }, "in");
  const Axis dy = reduce_axis(5);
  const Axis dx = reduce_axis(5);
  const Tensor sums = compute({20, 20}, [&](Expr y, Expr x) { return sum(in(y + dy, x + dx), {dy, dx}); }, "S");
  const Tensor means = compute({20, 20}, [&](Expr y, Expr x) { return sums(y, x) / 25; });
  Schedule s({means});
  s[sums].compute_at(s[means], means.axis(0)).store_root();
  s[in].compute_at(s[sums], sums.axis(1)).store_root();
  const Tensor centres = compute({20, 20}, [&](Expr y, Expr x) { return in(y + 2, x + 2); });
  EXPECT_EQ(result_of(s, {means}), numbers_of(reference_of(centres)));
  EXPECT_TRUE(matches_reference(s, {means}));
}

TEST(Placement, StorageOutsideAParallelLoopIsRefused) {
  const auto [a, b, c] = Chain({8, 8});
  Schedule s({c});
  s[b].compute_at(s[c], c.axis(0)).store_root();
  s[c].parallel(c.axis(0));
  EXPECT_REFUSED(infer_bound(s), here(-2), "parallel");
}

TEST(Caches, GiveOneProgramInEveryOrder) {
  const Tensor q = placeholder({6, 7}, f32, "Q");
  const Tensor r = placeholder({7, 5}, f32, "R");
  const Tensor m = matrix_product(q, r, "M");
  const Tensor out = copy_of(m, "out");
  const std::array<std::pair<Tensor, Tensor>, 3> reads{{{q, m}, {r, m}, {m, out}}};
  std::vector<std::string> programs;
  std::array order{0, 1, 2};
  do {
    Schedule s({out});
    for (const int k : order) s.cache_read(reads[k].first, "local", {reads[k].second});
    programs.push_back(printed(lower(s, {q, r, out})));
    EXPECT_TRUE(matches_reference(s, {q, r, out}));
  } while (std::ranges::next_permutation(order).found);
  EXPECT_THAT(programs, Each(programs[0]));
}

TEST(Caches, WriteCacheAfterASplitIsAsIfItCameFirst) {
  const Tensor a = placeholder({64, 64}, f32, "A");
  const Tensor c = matrix_product(a, a, "C");
  Schedule late({c});
  late[c].split(c.reduce_axis(0), 8);
  late.cache_write(c, "local");
  Schedule early({c});
  early[early.cache_write(c, "local")].split(c.reduce_axis(0), 8);
  EXPECT_EQ(printed(lower(late, {a, c})), printed(lower(early, {a, c})));
  EXPECT_TRUE(matches_reference(late, {a, c}));
}

TEST(Caches, DirectiveThatCannotApplyToAnArgumentIsRefused) {
  const Chain chain({4, 4});
  const auto lowered_after = [&](const std::function<void(Schedule&)>& direct) {
    Schedule s({chain.b, chain.c});
    direct(s);
    lower(s, {chain.a, chain.b, chain.c});
  };
  EXPECT_REFUSED(lowered_after([&](Schedule& s) { s[chain.c].storage_align(chain.c.axis(0), 8, 0); }), "output");
  EXPECT_REFUSED(lowered_after([&](Schedule& s) { s[chain.a].storage_align(chain.a.axis(0), 8, 0); }), "input");
  EXPECT_REFUSED(lowered_after([&](Schedule& s) { s[chain.b].compute_at(s[chain.c], chain.c.axis(0)); }), "output");
  EXPECT_REFUSED(lowered_after([&](Schedule& s) { s[chain.b].compute_inline(); }), "output");
}

TEST(Values, NestedSelectsLoadNothingOnEitherSide) {
  const Expr n = size_var("n");
  const Tensor a = placeholder({n}, f32, "A");
  const Tensor b = compute({n + 2}, [&](Expr i) { return select(i < 1, -1, select(i > n, -2, a(i - 1))); });
  Schedule s({b});
  EXPECT_TRUE(matches_reference(s, {a, b}));
  s[b].vectorize(s[b].split(b.axis(0), 8).second);
  for (const int length : {0, 3, 14, 37}) EXPECT_TRUE(matches_reference(s, {a, b}, {.sizes = {{n, length}}}));
}

TEST(Values, LanesPastTheEndOfAGatherLoadNothing) {
  const Tensor table = placeholder({50}, f32, "table");
  const Tensor seeds = placeholder({21}, i32, "seeds");
  const Tensor places = compute({21}, [&](Expr i) { return seeds(i) % 50; });
  const Tensor picked = op::gather(table, places, 0);
  Schedule s({picked});
  for (const Tensor& stage : {places, picked}) s[stage].vectorize(s[stage].split(stage.axis(0), 64).second);
  EXPECT_TRUE(matches_reference(s, {table, seeds, picked}));
}

TEST(Values, DivisionOfANegativeSumRoundsDown) {
  const Tensor x = placeholder({1}, i32, "x");
  const Tensor of_data = compute({1}, [&](Expr i) { return (241 + 48 * x(i)) / 16; });
  const Tensor of_axis = compute({2}, [&](Expr i) { return (241 + 48 * (i - 10)) / 16; });
  EXPECT_THAT(result_of(Schedule({of_data}), {x, of_data}, {.inputs = {{x, vector_of(i32, {-10})}}}), ElementsAre(-15));
  EXPECT_THAT(result_of(Schedule({of_axis}), {of_axis}), ElementsAre(-15, -12));
}

TEST(Values, OffsetsHaveSixtyFourBits) {
  const Tensor a = placeholder({70000, 70000}, u8, "A");
  const Tensor last = compute({}, [&] { return a(69999, 69999); });
  EXPECT_THAT(printed(lower(Schedule({last}), {a, last})), HasSubstr("A[4899999999]"));
}

TEST(Values, ReportCountsBytesInSixtyFourBits) {
  std::string report = printed(infer_bound(Schedule({Chain({1, 32, 25690112}).c})));
  std::erase(report, ',');
  EXPECT_THAT(report, HasSubstr(" 3288334336"));
}

TEST(Values, VectorOfComparisonsIsStoredAsBytes) {
  const Tensor a = constant(counting(f16, {3, 2, 2}));
  const Tensor b = compute(a.shape(), [&](const std::vector<Expr>& i) { return cast(u8, a(i) != 0); });
  Schedule s({b});
  s[b].vectorize(b.axis(2));
  EXPECT_THAT(result_of(s, {b}), ElementsAre(0, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1));
}

TEST(Values, SumOfHalvesAccumulatesInSinglesUnderEverySchedule) {
  const Tensor total = row_sums(constant(filled(f16, {5120}, 1)), "total");
  for (const Schedule& s : schedules_of_reduction(total)) EXPECT_THAT(result_of(s, {total}), ElementsAre(5120)) << s;
}

TEST(Values, ArgmaxPicksTheFirstNanOrTheFirstOfEqualsUnderEverySchedule) {
  const auto expect_argmax = [](const Array& rows, const std::vector<double>& expected) {
    const Tensor best = op::argmax(constant(rows), 1);
    for (const Schedule& s : schedules_of_reduction(best)) EXPECT_EQ(result_of(s, {best}), expected) << s;
  };
  expect_argmax(array_of(f32, {3, 5}, {2, NAN, 7, 4, 1, NAN, 2, 7, 4, 1, 2, 4, 7, 1, NAN}), {1, 0, 4});
  expect_argmax(filled(f32, {1, 2}, 3), {0});
  expect_argmax(filled(f32, {1, 5}, -INFINITY), {0});
  expect_argmax(filled(u8, {1, 5}, 0), {0});
}

TEST(Scale, ThousandsOfStagesCompileAndRun) {
  for (const int count : {700, 7000}) {
    const Tensor a = placeholder({4, 4}, i32, "A");
    Tensor last = a;
    for (int k = 0; k < count; ++k) last = plus_one(last, {});
    EXPECT_EQ(result_of(Schedule({last}), {a, last}, {.inputs = {{a, counting(i32, {4, 4})}}}),
              numbers_of(counting(i32, {4, 4}, count)));
  }
}

TEST(Scale, FusedAxesAndReshapesThereAndBackLeaveNoDivision) {
  const Tensor a = placeholder({5, 2, 3}, f32, "A");
  const Tensor there = op::reshape(a, {3, 10});
  const Tensor back = op::reshape(there, {5, 2, 3});
  const Tensor b = plus_one(back, "B");
  Schedule s({b});
  s[there].compute_inline();
  s[back].compute_inline();
  s[b].fuse(s[b].loops());
  const std::vector<Write> writes = writes_to(b, lower(s, {a, b}));
  EXPECT_THAT(writes, ElementsAre(Field(&Write::loops, "30")));
  EXPECT_FALSE(writes[0].divides);
  EXPECT_TRUE(matches_reference(s, {a, b}));
}

TEST(Scale, SharedSubexpressionsAreNotExpanded) {
  const Tensor a = placeholder({9}, i64, "A");
  const std::vector<Tensor> results = compute_tuple({9}, [&](Expr i) {
    Expr horner = a(i);
    Expr doubled = a(i);
    for (int k = 0; k < 100; ++k) horner = horner * a(i) + k;
    for (int k = 0; k < 60; ++k) doubled = doubled + doubled;
    return Tuple{horner, doubled};
  });
  EXPECT_TRUE(matches_reference(Schedule(results), {a, results[0], results[1]}));
}

TEST(Scale, InlinedStencilsShareTheirTaps) {
  std::vector<Tensor> chain{placeholder({70}, i32, "A")};
  for (int k = 0; k < 30; ++k) chain.push_back(window_sums(chain.back(), 3, {}));
  Schedule s({chain.back()});
  for (int k = 1; k < 30; ++k) s[chain[k]].compute_inline();
  EXPECT_TRUE(matches_reference(s, {chain.front(), chain.back()}));
}

}  // namespace
}  // namespace taut::test
