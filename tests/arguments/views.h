// Views of all kinds, made without the library's help.
#pragma once

#include <algorithm>
#include <cstring>
#include <numeric>
#include <random>

#include "tests/support/testing.h"

namespace taut::test {

// The offset of each element from the first, in row-major order.
inline std::vector<int64_t> offsets_of(const std::vector<int64_t>& shape, const std::vector<int64_t>& strides) {
  std::vector<int64_t> offsets{0};
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    for (const int64_t outer : std::exchange(offsets, {})) {
      for (int64_t i = 0; i < shape[axis]; ++i) offsets.push_back(outer + (i * strides[axis]));
    }
  }
  return offsets;
}

// The elements of an array, spread over new storage that borders on a page which cannot be touched.
class Spread {
 public:
  Spread(const Array& dense, const std::vector<int64_t>& strides, Fence side = Fence::after)
      : offsets_(offsets_of(dense.shape(), strides)), width_(byte_size(dense.dtype())) {
    const int64_t lowest = offsets_.empty() ? 0 : std::ranges::min(offsets_);
    for (int64_t& offset : offsets_) offset -= lowest;
    storage_ = fenced(filled(dense.dtype(), {offsets_.empty() ? 1 : std::ranges::max(offsets_) + 1}, gap), side);
    for (size_t k = 0; k < offsets_.size(); ++k) std::memcpy(at(storage_, offsets_[k]), at(dense, k), width_);
    view_ = Array::wrap_strided(at(storage_, -lowest), dense.shape(), strides, dense.dtype());
  }

  const Array& view() const { return view_; }
  Array elements() const {
    const Array dense(view_.shape(), view_.dtype());
    for (size_t k = 0; k < offsets_.size(); ++k) std::memcpy(at(dense, k), at(storage_, offsets_[k]), width_);
    return dense;
  }
  bool has_untouched_gaps() const {
    std::vector<double> numbers = numbers_of(storage_);
    const double untouched = view_.dtype() == DType::boolean ? 1 : gap;
    for (const int64_t offset : offsets_) numbers[offset] = untouched;
    return std::ranges::count(numbers, untouched) == std::ssize(numbers);
  }

 private:
  static constexpr double gap = 99;

  char* at(const Array& array, int64_t offset) const { return static_cast<char*>(array.data()) + (offset * width_); }

  std::vector<int64_t> offsets_;
  int64_t width_;
  Array storage_, view_;
};

// Those of a crop; or else with the axes in any order, with steps, and backwards.
inline std::vector<int64_t> random_strides(const std::vector<int64_t>& shape, bool is_crop, std::mt19937& random) {
  std::vector<size_t> order(shape.size());
  std::iota(order.rbegin(), order.rend(), 0);
  if (!is_crop) std::ranges::shuffle(order, random);
  std::vector<int64_t> strides(shape.size());
  int64_t stride = is_crop ? 1 : 1 + static_cast<int64_t>(random() % 2);
  for (const size_t axis : order) {
    strides[axis] = is_crop || random() % 2 == 0 ? stride : -stride;
    stride *= shape[axis] + 1 + static_cast<int64_t>(random() % 3);
  }
  return strides;
}

}  // namespace taut::test
