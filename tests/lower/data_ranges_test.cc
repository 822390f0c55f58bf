// Loops whose range comes from data.
#include "bench/kernels/csr_gemv.h"
#include "tests/support/testing.h"

namespace taut::test {
namespace {

using enum DType;

template <class T>
Array array_with(const std::vector<T>& values) {
  const Array array({std::ssize(values)}, dtype_of<T>());
  std::ranges::copy(values, array.values<T>().begin());
  return array;
}

struct SegmentSums {
  explicit SegmentSums(DType index_type) : starts(placeholder({4}, index_type, "starts")) {
    const auto segment = [&](Expr i) {
      const Axis k = reduce_axis(starts(i), starts(i + 1));
      return sum(values(k), {k});
    };
    sums = compute({3}, segment, "sums");
    s = Schedule({sums});
    s[sums].vectorize(s[sums].split(sums.reduce_axis(0), 4).second);
  }

  Tensor starts, values = placeholder({30}, i32, "values"), sums;
  Schedule s;
};

TEST(DataRanges, WholeVectorsAreLoadedWithNoMaskAndNoCheck) {
  for (const DType type : {i32, i64}) {
    const SegmentSums segments(type);
    const std::string loops = printed(lower(segments.s, {segments.starts, segments.values, segments.sums}));
    EXPECT_THAT(loops,
                ::testing::ContainsRegex(R"(= sums.tile\[[a-z_0-9]+\] \+ values\[[a-z_0-9]+( [*+] [a-z_0-9]+)+\])"));
  }
}

TEST(DataRanges, EachEndOfASegmentIsStillChecked) {
  const SegmentSums segments(i64);
  constexpr int64_t huge = int64_t{1} << 61;
  for (const std::vector<int64_t>& starts : {std::vector<int64_t>{0, 9, 9, 30},
                                             {30, 2, 19, 0},
                                             {0, 9, 12, 31},
                                             {-1, 9, 12, 30},
                                             {0, 9, 9, huge},
                                             {-huge, 9, 9, 30},
                                             {huge, 3, 3, 5}}) {
    EXPECT_TRUE(matches_reference(segments.s, {segments.starts, segments.values, segments.sums},
                                  {.inputs = {{segments.starts, array_with(starts)}}}))
        << ::testing::PrintToString(starts);
  }
}

TEST(DataRanges, ASparseProductIsRightForRowsOfAnyLength) {
  const kernels::CsrGemv gemv(5, size_var("width"), 60);
  std::vector<int32_t> columns(60);
  for (size_t k = 0; k < columns.size(); ++k) columns[k] = static_cast<int32_t>(k * 5 % 7);
  for (const int32_t last_column : {6, 7, -1, INT32_MAX}) {
    columns.back() = last_column;
    const Given given{.inputs = {{gemv.starts, array_with<int32_t>({0, 0, 1, 17, 25, 60})},
                                 {gemv.columns, array_with(columns)},
                                 {gemv.values, counting(f32, {60})},
                                 {gemv.x, counting(f32, {7})}}};
    EXPECT_TRUE(matches_reference(gemv.schedule(find_target()), gemv.arguments(), given)) << last_column;
  }
}

}  // namespace
}  // namespace taut::test
