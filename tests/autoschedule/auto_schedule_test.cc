#include "tests/support/testing.h"

namespace taut::test {
namespace {

using enum DType;

Schedule scheduled(const std::vector<Tensor>& outputs) {
  Schedule s(outputs);
  auto_schedule(s);
  return s;
}

// What a schedule prints of one stage.
std::string entry(const Schedule& s, const std::string& name) {
  std::istringstream lines(printed(s));
  std::string text;
  bool is_inside = false;
  for (std::string line; std::getline(lines, line);) {
    if (!line.starts_with(' ')) is_inside = line.starts_with(name + ":");
    if (is_inside) text += line + "\n";
  }
  EXPECT_NE(text, "") << "the schedule has no stage named " << name;
  return text;
}

Tensor weights(const std::vector<int64_t>& shape, DType type = f32) {
  return constant(random_array(type, shape, 3), "W");
}

TEST(AutoSchedule, InlinesReshapesAndWhatIsReadOnce) {
  const Tensor x = placeholder({6, 35}, f32, "X");
  const Tensor y = op::add(op::transpose(op::reshape(op::abs(x), {10, 21})), 1);
  const Schedule s = scheduled({y});
  for (const char* name : {"abs", "reshape", "transpose"}) EXPECT_THAT(entry(s, name), HasSubstr("inline"));
  EXPECT_THAT(entry(s, "add"), HasSubstr("vectorized"));
  EXPECT_TRUE(matches_reference(s, {x, y}));
}

TEST(AutoSchedule, InlinesALookupThatDividesItsData) {
  const Tensor x = placeholder({65, 64}, u8, "X"), table = placeholder({64, 8}, i32, "table");
  const Tensor rows = compute({65, 64, 8}, [&](Expr i, Expr j, Expr k) { return table(x(i, j) / 4, k); }, "rows");
  const Tensor y = compute({64, 64, 8}, [&](Expr i, Expr j, Expr k) { return rows(i, j, k) + rows(i + 1, j, k); });
  EXPECT_THAT(entry(scheduled({y}), "rows"), HasSubstr("computed inline"));
}

TEST(AutoSchedule, StoresWhatIsCostlyAndReadAgain) {
  const Tensor x = placeholder({20}, f32, "X");
  const Tensor roots = op::sqrt(op::abs(x));
  const Tensor y = compute({20, 20}, [&](Expr i, Expr j) { return roots(i) + roots(j); });
  EXPECT_EQ(evaluations_of(scheduled({y}), {x, y}, roots), 20);
}

TEST(AutoSchedule, KeepsTheTilesOfAContractionThatIsShuffled) {
  const Tensor x = placeholder({1, 4, size_var("n")}, f32, "X");
  const Tensor y = op::conv_transpose(x, weights({4, 3, 16}), {.strides = {8}, .pad_before = {4}, .pad_after = {4}});
  const Schedule s = scheduled({y});
  const std::vector<Tensor> stages = stages_of(y);
  EXPECT_TRUE(infer_bound(s).region(stages[stages.size() - 2]).is_box());
  EXPECT_TRUE(matches_reference(s, {x, y}));
}

TEST(AutoSchedule, ComputesAContractionInTheTilesOfItsEpilogue) {
  for (const Expr& n : {Expr(150), size_var("n")}) {
    const Tensor a = placeholder({n, 9}, f32, "A"), b = placeholder({9, n}, f32, "B");
    const Tensor product = op::matmul(a, b), y = op::relu(op::add(product, 1));
    const Schedule s = scheduled({y});
    const Target target = find_target();
    EXPECT_GE(held_by(s, product), 8 * target.lanes(f32));
    EXPECT_LT(held_by(s, product), target.vector_registers * target.lanes(f32));
    EXPECT_THAT(entry(s, "matmul"), testing::AllOf(HasSubstr("unrolled"), HasSubstr("vectorized")));
    EXPECT_THAT(entry(s, "B.panel"), HasSubstr("computed at relu."));
    EXPECT_TRUE(matches_reference(s, {a, b, y}));
  }
}

TEST(AutoSchedule, PacksConstantWeightsOnce) {
  const Tensor x = placeholder({13, 7}, f32, "X");
  const Tensor y = op::matmul(x, op::transpose(op::multiply(weights({70, 7}), 2)));
  const Schedule s = scheduled({y});
  EXPECT_THAT(entry(s, "transpose.packed"), HasSubstr("input"));
  EXPECT_THAT(build(s, {x, y}, {.checked = true}).profile(), ElementsAre(Field(&StageProfile::name, "matmul")));
  EXPECT_TRUE(matches_reference(s, {x, y}));
}

TEST(AutoSchedule, PrecomputesTablesButNotBroadcasts) {
  const Tensor x = placeholder({30, 8}, f32, "X");
  const Tensor y = op::add(x, op::broadcast_to(op::reduce_sum(weights({5, 8}), {0}), {30, 8}));
  const Schedule s = scheduled({y});
  EXPECT_THAT(entry(s, "reduce_sum"), HasSubstr("input"));
  EXPECT_THAT(entry(s, "broadcast_to"), HasSubstr("inline"));
  EXPECT_TRUE(matches_reference(s, {x, y}));
}

TEST(AutoSchedule, HandlesConvolutionsAndPools) {
  for (const int64_t stride : {1, 2}) {
    const Tensor x = placeholder({2, 2, 5, 18}, i32, "X");
    const Tensor y = op::relu(
        op::conv(x, weights({20, 2, 3, 3}, i32), {.strides = {stride, stride}, .padding = op::Padding::same_upper}));
    const Tensor z =
        op::reduce_sum(op::max_pool(op::conv(y, weights({20, 1, 2, 2}, i32), {.groups = 20}), {2, 2}), {2, 3});
    EXPECT_TRUE(matches_reference(scheduled({z}), {x, z}));
  }
}

TEST(AutoSchedule, WorksThroughASoftmaxRowByRow) {
  const Tensor x = placeholder({3, 5, 100}, f32, "X"), y = op::softmax(op::layer_norm(x, 2, 1));
  const Schedule s = scheduled({y});
  for (const Tensor& stage : stages_of(y)) {
    if (stage.same_as(y)) continue;
    EXPECT_LE(held_by(s, stage), 100) << stage.name();
    EXPECT_THAT(entry(s, stage.name()), HasSubstr("vectorized"));
  }
  EXPECT_TRUE(matches_reference(s, {x, y}, {.tolerance = 1e-5}));
}

TEST(AutoSchedule, ThreadsOnlyLargeLoops) {
  const auto is_parallel = [](const Shape& shape) {
    return printed(scheduled({op::exp(placeholder(shape, f32))})).find("parallel") != std::string::npos;
  };
  EXPECT_FALSE(is_parallel({30, 30}));
  EXPECT_TRUE(is_parallel({1, 1000, 1000}));
  EXPECT_TRUE(is_parallel({1000000}));
}

TEST(AutoSchedule, ThreadsDoNotMeetAgainForEachPixel) {
  const Tensor y = op::exp(op::multiply(placeholder({1, 7, 7, 960}, f32), placeholder({960}, f32)));
  EXPECT_THAT(entry(scheduled({y}), y.name()), HasSubstr("i1 (parallel)"));
}

TEST(AutoSchedule, LeavesOutTheTapsThatPadADepthwiseConvolution) {
  for (const int64_t stride : {1, 2}) {
    const Tensor x = placeholder({9, 15, 24}, i32, "X"), taps = weights({5, 5, 24}, i32);
    const Tensor padded = op::pad(x, {2, 2, 0}, {2, 2, 0});
    const Axis r = reduce_axis(5), t = reduce_axis(5);
    const Tensor y = compute({9 / stride, 15 / stride, 24}, [&](Expr i, Expr j, Expr c) {
      return sum(padded((i * stride) + r, (j * stride) + t, c) * taps(r, t, c), {r, t});
    });
    const Schedule s = scheduled({y});
    EXPECT_THAT(entry(s, padded.name()), HasSubstr("computed inline"));
    EXPECT_TRUE(matches_reference(s, {x, y}));
  }
}

TEST(AutoSchedule, RearrangesWeightsThatAContractionCannotPack) {
  const Tensor x = placeholder({40, 4, 16}, i32, "X"), turned = op::transpose(weights({64, 16}, i32));
  const Axis k = reduce_axis(16);
  const Tensor y =
      compute({40, 4, 16}, [&](Expr i, Expr g, Expr f) { return sum(x(i, g, k) * turned(k, (g * 16) + f), {k}); });
  const Schedule s = scheduled({y});
  EXPECT_THAT(entry(s, turned.name()), ::testing::Not(HasSubstr("computed inline")));
  EXPECT_TRUE(matches_reference(s, {x, y}));
}

TEST(AutoSchedule, PrefetchesRowsOfALargeTableAndTilesThatAreReadAgain) {
  const auto prefetches = [](const Tensor& y) { return occurrences(printed(scheduled({y})), "prefetch"); };
  const auto rows_of = [](int64_t count) { return op::gather(placeholder({count, 64}, f32), placeholder({99}, i64)); };
  EXPECT_EQ(prefetches(rows_of(1'000'000)), 1);
  EXPECT_EQ(prefetches(rows_of(100)), 0);
  const Tensor product = op::matmul(placeholder({600, 16}, f32), placeholder({16, 64}, f32));
  EXPECT_EQ(prefetches(product), 0);
  EXPECT_EQ(prefetches(op::reduce_max(product)), 1);
}

TEST(AutoSchedule, PrefetchesTheNarrowWeightsOfAMatrixTimesAVector) {
  for (const int64_t rows : {1, 2}) {
    for (const bool is_turned : {false, true}) {
      const Tensor x = placeholder({rows, 300}, i16, "X"), w = weights({300, 300}, i16);
      const Tensor y = op::widening_matmul(x, is_turned ? op::transpose(w) : w);
      const Schedule s = scheduled({y});
      EXPECT_TRUE(rows > 1 || occurrences(printed(s), "prefetch") == 1) << s;
      EXPECT_TRUE(matches_reference(s, {x, y}));
    }
  }
}

TEST(AutoSchedule, StreamsOnlyLargeOutputsThatNothingReads) {
  const auto streams = [](const std::vector<Tensor>& outputs) {
    Schedule s(outputs);
    return occurrences(auto_schedule(s), "stream_stores");
  };
  const Tensor large = op::abs(placeholder({2048, 2048}, f32));
  EXPECT_EQ(streams({large}), 1);
  EXPECT_EQ(streams({large, op::reduce_sum(large)}), 0);
  EXPECT_EQ(streams({op::abs(placeholder({512, 512}, f32))}), 0);
}

TEST(AutoSchedule, UnrollsTheRowsOfAStencil) {
  const Tensor x = placeholder({131, 72}, u16, "X");
  const Tensor across = compute({131, 70}, [&](Expr i, Expr j) { return x(i, j) + x(i, j + 2); }, "across");
  const Tensor down =
      compute({129, 70}, [&](Expr i, Expr j) { return across(i, j) + across(i + 1, j) + across(i + 2, j); }, "down");
  const Schedule s = scheduled({down});
  EXPECT_THAT(entry(s, "across"), HasSubstr("inline"));
  EXPECT_THAT(entry(s, "down"), HasSubstr("i0_inner (unrolled)"));
  EXPECT_TRUE(matches_reference(s, {x, down}));
}

TEST(AutoSchedule, LeavesAloneWhatTheUserHasScheduled) {
  const Tensor x = placeholder({8, 40}, f32, "X");
  const Tensor a = op::abs(x), b = op::negative(a), c = op::relu(b), d = op::floor(c), e = op::ceil(d);
  Schedule s({e});
  const Stage held = s[e];
  s[a].compute_root();
  s[b].compute_at(s[c], c.axis(0));
  const Schedule before = s;
  auto_schedule(s);
  for (const char* name : {"abs", "negative", "relu"}) EXPECT_EQ(entry(s, name), entry(before, name));
  EXPECT_THAT(entry(s, "floor"), HasSubstr("inline"));
  EXPECT_TRUE(held.same_as(s[e]));
  EXPECT_TRUE(matches_reference(s, {x, e}));
  EXPECT_EQ(auto_schedule(s), "");
}

TEST(AutoSchedule, ChangesNothingIfAConstantFails) {
  const Tensor x = placeholder({2}, i8, "X");
  Schedule s({op::add(x, op::checked_cast(constant(vector_of(i32, {1, 300})), i8))});
  const std::string before = printed(s);
  EXPECT_REFUSED(auto_schedule(s), "300, which does not fit in i8");
  EXPECT_EQ(printed(s), before);
}

TEST(AutoSchedule, KeepsAChainOfDiamondsFromGrowing) {
  const Tensor x = placeholder({100}, i32, "X");
  Tensor y = x;
  for (int k = 0; k < 60; ++k) y = compute({99 - k}, [&](Expr i) { return y(i) - y(i + 1); });
  EXPECT_TRUE(matches_reference(scheduled({y}), {x, y}));
}

TEST(Pack, ChecksIndicesAgainstTheSourceAndNotItsPadding) {
  const Tensor w = weights({3, 5}), at = placeholder({4}, i32, "at");
  const Tensor y = compute({4}, [&](Expr i) { return w(1, at(i)); });
  Schedule s({y});
  const Tensor packed = s.pack(w, w.axis(1), 4, {y});
  EXPECT_EQ(Array(packed.shape(), f32).shape(), (std::vector<int64_t>{2, 3, 4}));
  s.precompute({packed});
  EXPECT_TRUE(matches_reference(s, {at, y}, {.inputs = {{at, vector_of(i32, {4, 0, 3, 1})}}}));
  EXPECT_REFUSED(result_of(s, {at, y}, {.inputs = {{at, vector_of(i32, {0, 0, 0, 5})}}}), "W");
  EXPECT_REFUSED(s.pack(at, at.axis(0), 0, {y}), here(), "width");
}

TEST(Precompute, RefusesWhatMayChangeOrHasAPlace) {
  const Tensor x = placeholder({4}, f32, "X"), varying = op::abs(x), fixed = op::negative(weights({4}));
  const Tensor y = op::add(varying, fixed);
  Schedule s({y});
  EXPECT_REFUSED(s.precompute({fixed, varying}), here(), "X may differ from call to call");
  s[fixed].compute_at(s[y], y.axis(0));
  EXPECT_REFUSED(s.precompute({fixed}), "a place or a layout");
}

}  // namespace
}  // namespace taut::test
