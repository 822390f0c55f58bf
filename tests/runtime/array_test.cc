#include "runtime/limits.h"
#include "tests/support/testing.h"

namespace taut::test {
namespace {

using enum DType;

TEST(Array, StartsZeroedAndAligned) {
  for (const int64_t rows : {1, 3, 100'000}) {
    const Array array({rows, 5}, i16);
    EXPECT_THAT(array.shape(), ElementsAre(rows, 5));
    EXPECT_EQ(std::ranges::count(array.values<int16_t>(), 0), rows * 5);
    EXPECT_EQ(reinterpret_cast<uintptr_t>(array.data()) % 64, 0);
  }
}

TEST(Array, AScalarHasOneElementAndAnyExtentOfZeroLeavesNone) {
  EXPECT_EQ(Array({}, f64).size(), 1);
  EXPECT_EQ(Array({INT64_MAX, 0, INT64_MAX}, f64).size(), 0);
}

TEST(Array, CopiesShareStorage) {
  const Array array({2}, f32);
  Array(array).values<float>()[1] = 7;
  EXPECT_THAT(numbers_of(array), ElementsAre(0, 7));
}

TEST(Array, IsViewedOnlyAsItsOwnTypeOrItsBits) {
  EXPECT_EQ(Array({3}, f16).values<uint16_t>().size(), 3);
  EXPECT_EQ(Array({3}, bf16).values<const uint16_t>().size(), 3);
  EXPECT_EQ(Array({3}, boolean).values<uint8_t>().size(), 3);
  EXPECT_REFUSED(Array({3}, f32).values<int32_t>(), here(), "f32", "i32");
  EXPECT_REFUSED(Array({3}, f16).values<float>(), "u16");
  EXPECT_REFUSED(Array().shape(), "null");
}

TEST(Array, RefusesABadShape) {
  EXPECT_REFUSED(Array({2, -1}, f32), here(), "(2, -1)", "negative");
  EXPECT_REFUSED(Array({size_var("n")}, f32), here(), "extent n");
  EXPECT_REFUSED(Array({1.5}, f32), "not an integer");
  EXPECT_REFUSED(Array(std::vector<int64_t>(detail::max_rank + 1, 1), f32), "rank 33");
  EXPECT_REFUSED(Array({int64_t{1} << 32, int64_t{1} << 32}, u8), "limit");
}

TEST(Array, WrapsMemoryAndKeepsItsOwnerAlive) {
  auto numbers = std::make_shared<std::vector<int32_t>>(6, 9);
  Array view = Array::wrap(numbers->data() + 1, {2, 2}, i32, numbers);
  view.values<int32_t>()[3] = 1;
  EXPECT_THAT(*numbers, ElementsAre(9, 9, 9, 9, 1, 9));
  EXPECT_EQ(numbers.use_count(), 2);
  view = Array();
  EXPECT_EQ(numbers.use_count(), 1);
}

TEST(Array, RefusesToWrapANullOrMisalignedPointer) {
  const Array bytes({16}, u8);
  EXPECT_REFUSED(Array::wrap(&bytes.values<uint8_t>()[2], {2}, f32), here(), "aligned to 4 bytes");
  EXPECT_REFUSED(Array::wrap(nullptr, {1}, f32), "null");
  EXPECT_EQ(Array::wrap(nullptr, {0}, f32).size(), 0);
}

}  // namespace
}  // namespace taut::test
