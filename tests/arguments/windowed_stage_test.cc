#include "tests/support/testing.h"

namespace taut::test {
namespace {

using enum DType;
using Windows = std::vector<TensorWindow>;

int32_t& at(const TensorWindow& window, int64_t y, int64_t x) {
  const std::vector<int64_t>& strides = window.array.strides();
  return static_cast<int32_t*>(
      window.array.data())[((y - window.origin[0]) * strides[0]) + ((x - window.origin[1]) * strides[1])];
}

// The sum of each element and its neighbours in its row, by a function that notes the windows that it gets.
struct Filter {
  explicit Filter(const Expr& width = 30) : raw(placeholder({4, width}, i32, "raw")), x(plus_one(raw, "x")) {
    const auto needs = [](Expr y, Expr i) { return InputRanges{{{y, y + 1}, {i - 1, i + 2}}}; };
    const auto function = [this](const Windows& in, const Windows& out) {
      const int64_t first = in[0].origin[1], end = first + in[0].array.shape()[1];
      calls.push_back({out[0].origin[1], out[0].array.shape()[1], first, end - first});
      for (int64_t y = out[0].origin[0]; y < out[0].origin[0] + out[0].array.shape()[0]; ++y) {
        for (int64_t i = out[0].origin[1]; i < out[0].origin[1] + out[0].array.shape()[1]; ++i) {
          at(out[0], y, i) = 0;
          for (int64_t k = std::max(i - 1, first); k < std::min(i + 2, end); ++k) at(out[0], y, i) += at(in[0], y, k);
        }
      }
    };
    sums = windowed_stage(x.shape(), {i32}, {x}, needs, function, "sums")[0];
    output = copy_of(sums, "output");
  }

  std::vector<double> by_compute(const Given& given = {}) const {
    const auto tap = [&](Expr y, Expr i) { return op::padded_at(x, {y, i}); };
    return numbers_of(reference_of(
        compute(x.shape(), [&](Expr y, Expr i) { return tap(y, i - 1) + tap(y, i) + tap(y, i + 1); }), given));
  }

  Schedule in_tiles() const {
    Schedule s({output});
    const auto [tile, column] = s[output].split(output.axis(1), 8);
    s[output].reorder({tile, output.axis(0), column});
    for (const Tensor& stage : {sums, x}) s[stage].compute_at(s[output], tile);
    return s;
  }

  Tensor raw, x, sums, output;
  std::vector<std::array<int64_t, 4>> calls;  // Along the rows: the origin and extent of the output, and of the input.
};

TEST(WindowedStage, GetsEachTileAndWhatThatNeeds) {
  Filter filter;
  const Schedule s = filter.in_tiles();
  EXPECT_EQ(result_of(s, {filter.raw, filter.output}), filter.by_compute());
  using Call = std::array<int64_t, 4>;
  EXPECT_THAT(filter.calls, ElementsAre(Call{0, 8, 0, 9}, Call{8, 8, 7, 10}, Call{16, 8, 15, 10}, Call{24, 6, 23, 7}));
  EXPECT_EQ(held_by(s, filter.sums), 4 * 8);
  EXPECT_EQ(held_by(s, filter.x), 4 * 10);
  EXPECT_EQ(explain(s).stage(filter.sums).computed, 4 * 30);
  EXPECT_TRUE(matches_reference(s, {filter.raw, filter.output}));
}

TEST(WindowedStage, AtRootItComputesOnlyWhatIsRead) {
  Filter filter;
  const Tensor part = compute({3}, [&](Expr i) { return filter.sums(2, i + 5); });
  EXPECT_EQ(evaluations_of(Schedule({part}), {filter.raw, part}, filter.x), 5);
  EXPECT_THAT(filter.calls, ElementsAre(std::array<int64_t, 4>{5, 3, 4, 5}));
}

TEST(WindowedStage, ItsWindowsFollowAnyLayoutAndSymbolicSizes) {
  const Expr width = size_var("width");
  Filter filter(width);
  const Schedule s = filter.in_tiles();
  s[filter.x].reorder_storage({filter.x.axis(1), filter.x.axis(0)}).store_root();
  s[filter.sums].storage_align(filter.sums.axis(0), 16, 3);
  for (const int64_t value : {0, 1, 8, 21}) {
    const Given given{.sizes = {{width, value}}};
    EXPECT_EQ(result_of(s, {filter.raw, filter.output}, given, {.checked = true}), filter.by_compute(given));
  }
}

TEST(WindowedStage, ItsWindowsKeepTheOrderOfItsAxesHoweverItIsRead) {
  const Tensor x = placeholder({13, 13, 1}, i32), reversed = reversed_in_windows(x, "reversed");
  const Tensor y = compute(x.shape(), [&](Expr i, Expr j, Expr k) {
    return reversed(i, j, k) + op::padded_at(reversed, {j + 5, i, 4 * j}, {op::PadMode::wrap});
  });
  EXPECT_TRUE(matches_reference(Schedule({y}), {x, y}));
}

TEST(WindowedStage, MisuseIsRefusedWithItsCause) {
  const Tensor x = placeholder({4}, i32, "x");
  const auto nothing = [](const Windows& /*inputs*/, const Windows& /*outputs*/) {};
  EXPECT_REFUSED(windowed_stage({4}, {i32}, {x}, [](Expr) { return InputRanges{}; }, nothing), here(), "each input");
  EXPECT_REFUSED(windowed_stage({4}, {i32}, {x}, [&](Expr i) { return InputRanges{{{i, x(i)}}}; }, nothing), "data");
  const Filter filter;
  const Schedule s({filter.output});
  s[filter.x].compute_inline();
  EXPECT_REFUSED(lower(s, {filter.raw, filter.output}), "takes x as an array");
}

}  // namespace
}  // namespace taut::test
