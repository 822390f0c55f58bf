// A long f32 sum keeps its digits under the automatic schedule, whichever way its vectors run.
#include "tests/support/testing.h"

namespace taut::test {
namespace {

using enum DType;

// One running total of a million of these is 1% out.
constexpr float tenth = 0.1F;

using Sum = std::function<Tensor(const Tensor& x)>;

// Each element of the result is to be within 1e-5 of `terms` tenths, with the shape as constants and as sizes.
void expect_accurate(const std::vector<int64_t>& shape, const Sum& sum_of, double terms) {
  const Array tenths(shape, f32);
  std::ranges::fill(tenths.values<float>(), tenth);
  std::vector<Expr> sizes;
  for (size_t d = 0; d < shape.size(); ++d) sizes.push_back(size_var("n" + std::to_string(d)));
  for (const Shape& declared : {Shape(shape), Shape(sizes)}) {
    const Tensor x = placeholder(declared, f32, "X"), y = sum_of(x);
    Schedule s({y});
    auto_schedule(s);
    EXPECT_THAT(result_of(s, {x, y}, {{{x, tenths}}}), Each(testing::DoubleNear(terms * tenth, 1e-5 * terms * tenth)))
        << s;
  }
}

TEST(LongSum, AlongTheLanes) {
  expect_accurate({5'000'011}, [](const Tensor& x) { return op::reduce_mean(x); }, 1);
  expect_accurate({2, 2'000'003}, [](const Tensor& x) { return op::reduce_sum(x, {1}); }, 2'000'003);
}

TEST(LongSum, AcrossTheLanes) {
  expect_accurate({300'007, 9}, [](const Tensor& x) { return op::reduce_sum(x, {0}); }, 300'007);
}

TEST(LongSum, OverSeveralAxesOfWhichAnyIsTheLongOne) {
  const Sum mean = [](const Tensor& x) { return op::reduce_mean(x); };
  expect_accurate({1'000'003, 3}, mean, 1);
  expect_accurate({1, 4'000'037}, mean, 1);
  expect_accurate({7, 701, 703}, mean, 1);
}

TEST(LongSum, InsideTheRowsOfASoftmax) {
  expect_accurate({2, 2'000'003}, [](const Tensor& x) { return op::reduce_sum(op::softmax(x), {1}); }, 1 / tenth);
}

TEST(LongSum, InTheTilesOfAContraction) {
  constexpr int64_t depth = 200'003;
  const Tensor a = placeholder({3, depth}, f32, "A"), b = placeholder({depth, 5}, f32, "B");
  const Tensor y = op::relu(op::matmul(a, b));
  Schedule s({y});
  auto_schedule(s);
  const Given given{{{a, filled(f32, {3, depth}, 1)}, {b, filled(f32, {depth, 5}, tenth)}}};
  EXPECT_THAT(result_of(s, {a, b, y}, given), Each(testing::DoubleNear(depth * tenth, 1e-5 * depth * tenth)));
}

// The terms come from a short table, so that they need no memory.
TEST(LongSum, OfOverABillionTerms) {
  constexpr int64_t rows = 1'100'000;
  const Tensor table = placeholder({1000}, f32, "table");
  const Tensor mean = op::reduce_mean(op::broadcast_to(table, {rows, 1000}));
  const Array values({1000}, f32);
  for (int k = 0; k < 1000; ++k) values.values<float>()[k] = (static_cast<float>(k) + 0.5F) / 1000;
  Schedule s({mean});
  auto_schedule(s, {.cpu = "haswell"});
  EXPECT_THAT(result_of(s, {table, mean}, {{{table, values}}}), ElementsAre(testing::DoubleNear(0.5, 0.5e-5)));
}

TEST(LongSum, TakesInEachTermOnce) {
  const Expr n = size_var("n"), m = size_var("m");
  const Tensor x = placeholder({n, m}, f32, "X");
  for (const Tensor& y : {op::reduce_sum(x), op::reduce_sum(x, {0})}) {
    Schedule s({y});
    auto_schedule(s);
    for (const std::vector<int64_t>& shape : {std::vector<int64_t>{0, 3}, {3, 0}, {1, 1}, {531, 5}, {2, 2101}}) {
      EXPECT_TRUE(matches_reference(s, {x, y}, {{{x, random_array(f32, shape, 1)}}}));
    }
  }
}

TEST(LongSum, IsLeftWholeWhereBlocksWouldGainNothing) {
  const auto is_blocked = [](const Tensor& y) {
    Schedule s({y});
    return occurrences(auto_schedule(s), "rfactor") > 0;
  };
  EXPECT_TRUE(is_blocked(op::reduce_sum(placeholder({1 << 24}, f16))));
  EXPECT_FALSE(is_blocked(op::reduce_sum(placeholder({4096}, f32))));
  EXPECT_FALSE(is_blocked(op::reduce_sum(placeholder({8, 1 << 24}, f64), {1})));
  EXPECT_FALSE(is_blocked(op::reduce_sum(placeholder({8, 1 << 24}, i32), {1})));
  EXPECT_FALSE(is_blocked(op::reduce_max(placeholder({8, 1 << 24}, f32), {1})));
  EXPECT_FALSE(is_blocked(op::matmul(placeholder({64, 16'384}, f32), placeholder({16'384, 64}, f32))));
}

}  // namespace
}  // namespace taut::test
