#include <dlpack/dlpack.h>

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

TEST(Array, AKernelTakesWrappedMemoryAtEveryElementAlignment) {
  const Tensor a = placeholder({100}, i16), b = compute({100}, [&](Expr i) { return a(i) * 2; });
  const Schedule s({b});
  s[b].vectorize(s[b].split(b.axis(0), 32).second).stream_stores();
  const Kernel kernel = build(s, {a, b});
  const Array in = counting(i16, {132}), out({132}, i16);
  for (int skipped = 0; skipped < 32; ++skipped) {
    kernel(Array::wrap(&in.values<int16_t>()[skipped], {100}, i16),
           Array::wrap(&out.values<int16_t>()[31 - skipped], {100}, i16));
    for (int i = 0; i < 100; ++i) ASSERT_EQ(out.values<int16_t>()[31 - skipped + i], 2 * (skipped + i));
  }
}

TEST(DLPack, EveryTypeGoesThereAndBackWithoutACopy) {
  std::vector<int> codes;
  for (const DType type : {boolean, i8, i16, i32, i64, u8, u16, u32, u64, f16, bf16, f32, f64}) {
    const Array array({2, 3, 4}, type);
    DLManagedTensor* lent = array.to_dlpack();
    codes.push_back(lent->dl_tensor.dtype.code);
    EXPECT_EQ(lent->dl_tensor.dtype.bits, 8 * byte_size(type));
    EXPECT_THAT(std::vector(lent->dl_tensor.strides, lent->dl_tensor.strides + 3), ElementsAre(12, 4, 1));
    const Array back = Array::from_dlpack(lent);
    EXPECT_EQ(back.data(), array.data());
    EXPECT_EQ(back.dtype(), type);
    EXPECT_EQ(back.shape(), array.shape());
  }
  EXPECT_THAT(codes, ElementsAre(6, 0, 0, 0, 0, 1, 1, 1, 1, 2, 4, 2, 2));
  EXPECT_EQ(Array::from_dlpack(Array({}, f32).to_dlpack()).size(), 1);
  EXPECT_EQ(Array::from_dlpack(Array({0, INT64_MAX, INT64_MAX}, f32).to_dlpack()).size(), 0);
}

TEST(DLPack, TheStorageLivesUntilBothSidesAreDone) {
  const auto number = std::make_shared<float>(3);
  Array back = Array::from_dlpack(Array::wrap(number.get(), {}, f32, number).to_dlpack());
  EXPECT_EQ(number.use_count(), 2);
  back = Array();
  EXPECT_EQ(number.use_count(), 1);
}

// Takes a 2 x 1 x 3 tensor of f32 after changing it.
Array from_changed(const std::function<void(DLTensor&)>& change) {
  const Array array = counting(f32, {2, 1, 3});
  DLManagedTensor* lent = array.to_dlpack();
  change(lent->dl_tensor);
  try {
    return Array::from_dlpack(lent);
  } catch (const Error&) {
    EXPECT_EQ(array.shared().use_count(), 2) << "a refused tensor is still its owner's";
    lent->deleter(lent);
    throw;
  }
}

TEST(DLPack, TakesNullStridesAnyStrideOfAUnitAxisAndAnOffset) {
  EXPECT_EQ(from_changed([](DLTensor& t) { t.strides = nullptr; }).size(), 6);
  EXPECT_EQ(from_changed([](DLTensor& t) { t.strides[1] = -9; }).size(), 6);
  EXPECT_THAT(numbers_of(from_changed([](DLTensor& t) { t.shape[0] = 1, t.byte_offset = 4; })), ElementsAre(1, 2, 3));
}

TEST(DLPack, KeepsAnyStrides) {
  const Array turned = from_changed([](DLTensor& t) { t.strides[0] = 1, t.strides[2] = 2; });
  EXPECT_THAT(numbers_of(Array::from_dlpack(turned.to_dlpack()).copy()), ElementsAre(0, 2, 4, 1, 3, 5));
}

TEST(DLPack, RefusesWhatNoKernelCanTakeWithTheCause) {
  EXPECT_REFUSED(Array::from_dlpack(nullptr), here(), "null");
  EXPECT_REFUSED(from_changed([](DLTensor& t) { t.strides[0] = INT64_MAX; }), "spans more than the limit");
  EXPECT_REFUSED(from_changed([](DLTensor& t) { t.byte_offset = 2; }), "aligned to 4 bytes");
  EXPECT_REFUSED(from_changed([](DLTensor& t) { t.device.device_type = kDLVulkan; }), "device of type 7");
  EXPECT_REFUSED(from_changed([](DLTensor& t) { t.dtype.code = kDLComplex; }), "code 5");
  EXPECT_REFUSED(from_changed([](DLTensor& t) { t.dtype.lanes = 4; }), "lanes 4");
  EXPECT_REFUSED(from_changed([](DLTensor& t) { t.ndim = -1; }), "rank -1");
  EXPECT_REFUSED(from_changed([](DLTensor& t) { t.ndim = 1'000'000; }), "rank 1000000");
  EXPECT_REFUSED(from_changed([](DLTensor& t) { t.shape = nullptr; }), "null shape");
  EXPECT_REFUSED(from_changed([](DLTensor& t) { t.shape[1] = -1; }), "negative");
  EXPECT_REFUSED(from_changed([](DLTensor& t) { t.data = nullptr; }), "data is null");
}

}  // namespace
}  // namespace taut::test
