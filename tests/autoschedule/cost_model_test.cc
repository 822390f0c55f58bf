// What the cost model chooses, for CPUs with fixed caches, and that each kind of choice gives the reference's values.
#include "autoschedule/cost_model.h"

#include "autoschedule/scheduler.h"
#include "tests/support/testing.h"

namespace taut::test {
namespace {

using enum DType;
using detail::Motion;

// Vectors of 32 bytes. With tiny caches, small tensors get the blocks of large ones.
Target target_with(const Caches& caches = {}) {
  return {.vector_bytes = 32, .instructions = {.fma = true, .dot_16bit = true}, .caches = caches};
}
constexpr Caches tiny_caches{.l1_bytes = 4 << 10, .l2_bytes = 16 << 10, .l3_bytes = 32 << 10};

Schedule chosen_for(const Tensor& output, const Caches& caches = {}) {
  Schedule s({output});
  detail::Precomputation ahead;
  detail::schedule_free_stages(s, target_with(caches), ahead, Location::current());
  return s;
}

detail::Workload work_of(const Tensor& output) {
  const Schedule s({output});
  const Target target = target_with();
  const detail::GraphPlan plan(*s.shared(), target);
  return workload_of(plan, plan.of(output));
}

TEST(Workload, SeesThroughReshapesStridesAndCycles) {
  const Tensor x = placeholder({64, 100}, f32, "X"), at = placeholder({40}, i32, "at");
  const auto motion = [&](const std::function<Expr(Expr)>& element) {
    return work_of(compute({40}, element)).streams.back().along[0];
  };
  EXPECT_EQ(motion([&](Expr i) { return x(i, 3); }), (Motion{100}));
  EXPECT_EQ(motion([&](Expr i) { return x(3, 99 - (2 * i)); }), (Motion{-2}));
  EXPECT_EQ(motion([&](Expr i) { return x(((7 * i) + 90) / 100, ((7 * i) + 90) % 100); }), (Motion{7}));
  EXPECT_EQ(motion([&](Expr i) { return x(3, i / 2); }), (Motion{.distance = 1, .period = 2}));
  EXPECT_EQ(motion([&](Expr i) { return x(i % 20, i / 20); }), (Motion{.distance = 100, .run = 20}));
  EXPECT_EQ(motion([&](Expr i) { return x(3, clamp(i - 1, 0, 30)); }), (Motion{1}));
  EXPECT_TRUE(motion([&](Expr i) { return x(at(i), 3); }).is_indexed);
}

TEST(CostModel, MovesALineAgainIfItHasLeftTheCache) {
  const detail::Workload work = work_of(op::abs(placeholder({500, 2000}, f32)));
  const auto cycles = [&](int inner, const Caches& caches) {
    return memory_cycles(work, detail::NestingBuilder(work).add_rest(inner).add_rest(1 - inner).nesting(),
                         target_with(caches));
  };
  EXPECT_GT(cycles(0, tiny_caches), 16 * cycles(1, tiny_caches));
  EXPECT_EQ(cycles(0, {.l1_bytes = 16 << 20, .l2_bytes = 16 << 20, .l3_bytes = 32 << 20}), 0);
}

TEST(CostModel, GoesThroughATransposeInTheOrderOfMemory) {
  const Tensor x = placeholder({300, 520}, i32, "X"), y = op::reduce_max(op::transpose(x), {1});
  const Schedule s = chosen_for(y);
  EXPECT_THAT(printed(s), testing::ContainsRegex(
                              "k1_outer[a-z_]*, i0_outer_inner, k1_inner \\(unrolled\\), i0_inner \\(vectorized"));
  EXPECT_TRUE(matches_reference(s, {x, y}));
}

TEST(CostModel, RunsTheLanesAcrossInterleavedChannels) {
  const Tensor x = placeholder({3, 20, 170}, i32, "X"), y = op::transpose(x, {1, 2, 0});
  const Schedule s = chosen_for(y);
  EXPECT_THAT(printed(s), HasSubstr("i2_inner (unrolled), i1_inner (vectorized)"));
  EXPECT_TRUE(matches_reference(s, {x, y}));
}

TEST(CostModel, StoresATransposeThatAReshapeWouldScramble) {
  const Tensor x = placeholder({50, 130, 3}, i32, "X"), turned = op::transpose(x, {2, 1, 0});
  const Tensor y = op::abs(op::reshape(turned, {1625, 12}));
  const Schedule s = chosen_for(y);
  EXPECT_EQ(held_by(s, turned), 50 * 130 * 3);
  EXPECT_TRUE(matches_reference(s, {x, y}));
}

TEST(CostModel, TakesADeepContractionInBlocks) {
  const Tensor a = placeholder({30, 1100}, i32, "A"), b = placeholder({1100, 16}, i32, "B");
  const Tensor y = op::relu(op::matmul(a, b));
  EXPECT_THAT(printed(chosen_for(y)), testing::Not(HasSubstr("k_outer")));
  const Schedule s = chosen_for(y, {.l1_bytes = 4 << 10, .l2_bytes = 48 << 10, .l3_bytes = 64 << 10});
  EXPECT_THAT(printed(s), HasSubstr("loops: k_outer"));
  EXPECT_TRUE(matches_reference(s, {a, b, y}));
}

TEST(CostModel, PacksBothSidesOfAMatrixTimesItself) {
  const Tensor a = placeholder({70, 128}, i32, "A");
  const Axis k = reduce_axis(70, "k");
  const Tensor direct = compute({128, 128}, [&](Expr i, Expr j) { return sum(a(k, i) * a(k, j), {k}); });
  for (const Tensor& y : {direct, op::matmul(op::transpose(a), a)}) {
    const Schedule s = chosen_for(y, tiny_caches);
    EXPECT_THAT(printed(s), HasSubstr(".packed: computed at root"));
    EXPECT_TRUE(matches_reference(s, {a, y}));
  }
}

TEST(CostModel, GivesATriangleATile) {
  const Tensor p = placeholder({50, 50}, i32, "P"), v = placeholder({50, 43}, i32, "V");
  const Tensor y = compute({50, 43}, [&](Expr i, Expr e) {
    const Axis j = reduce_axis(i + 1, "j");
    return sum(p(i, j) * v(j, e), {j});
  });
  const Schedule s = chosen_for(y);
  EXPECT_THAT(printed(s), HasSubstr("j, i0_inner (unrolled)"));
  EXPECT_TRUE(matches_reference(s, {p, v, y}));
}

TEST(CostModel, PairsTheRowsOfNarrowIntegersThatAreNoConstants) {
  const Tensor a = placeholder({40, 22}, u8, "A"), b = placeholder({22, 45}, i8, "B"), y = op::widening_matmul(a, b);
  const Schedule s = chosen_for(y);
  EXPECT_THAT(printed(s), HasSubstr("split k by 2"));
  EXPECT_TRUE(matches_reference(s, {a, b, y}));
}

TEST(CostModel, ScansAlongRowsInTheBandsOfATranspose) {
  const Tensor x = placeholder({2, 75, 90}, i32, "X"), sums = op::cumsum(op::transpose(x, {0, 2, 1}), 1);
  const Tensor y = op::transpose(sums, {0, 2, 1});
  const Schedule s = chosen_for(y, tiny_caches);
  EXPECT_LE(held_by(s, sums), 8 * 90);
  EXPECT_TRUE(matches_reference(s, {x, y}));
}

TEST(CostModel, TurnsOnlyAFewStepsOfAScanAtATime) {
  const Tensor x = placeholder({2, 72, 400}, i32, "X"), turned = op::transpose(x, {0, 2, 1});
  for (const bool reverse : {false, true}) {
    const Tensor y = op::transpose(op::cumsum(turned, 1, {.reverse = reverse}), {0, 2, 1});
    const Schedule s = chosen_for(y, tiny_caches);
    EXPECT_LE(held_by(s, turned), 8 * 32);
    EXPECT_TRUE(matches_reference(s, {x, y}));
  }
}

TEST(CostModel, VectorizesAScatterOnlyAlongAnAxisThatIsAnIndex) {
  const Tensor base = placeholder({5, 19}, i32, "base"), x = placeholder({30, 19}, i32, "X");
  const auto scattered = [&](const std::function<Expr(Expr)>& column) {
    const auto update = [&](Expr i, Expr j) { return Update{{i % 5, column(j)}, x(i, j)}; };
    return scatter(base, {30, 19}, update, {.combine = std::plus<>(), .algebra = Algebra::commutative});
  };
  const Tensor by_rows = scattered([](Expr j) { return j; }), in_pairs = scattered([](Expr j) { return j / 2; });
  EXPECT_THAT(printed(chosen_for(by_rows)), HasSubstr("vectorized"));
  EXPECT_THAT(printed(chosen_for(in_pairs)), testing::Not(HasSubstr("vectorized")));
  EXPECT_TRUE(matches_reference(chosen_for(by_rows), {base, x, by_rows}));
}

}  // namespace
}  // namespace taut::test
