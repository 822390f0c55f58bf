// The memory of an array, whoever owns it.
#pragma once

#include <taut/dtype.h>
#include <taut/error.h>

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace taut::detail {

// What code may assume of an array's strides. Code for one layout also serves those before it.
enum class ArrayLayout : uint8_t {
  dense,  // Row-major, with no gaps.
  rows,   // Neighbours along the last axis are neighbours in memory, as in a crop.
  any,
};

// An array that owns neither its elements nor its shape. Arrays and DLPack tensors are both checked in this form.
struct View {
  void* data = nullptr;
  std::span<const int64_t> shape = {};
  DType type = DType::f32;
  int64_t bytes = 0;                 // Of its elements, without any gaps.
  const int64_t* strides = nullptr;  // May be null if it is dense.
  ArrayLayout layout = ArrayLayout::dense;
  bool is_read_only = false;
  int8_t gpu = -1;  // The number of the one whose memory it is in.

  bool is_on_gpu() const { return gpu >= 0; }
};

// A thread of a GPU loads or stores at most this much at once, and only at a multiple of the size.
inline constexpr int64_t widest_access_bytes = 16;

// The size of such an array. Refuses a negative extent, and a shape past the limits. `subject` says whose it is, as in
// "the array".
int64_t bytes_of(std::string_view subject, std::span<const int64_t> shape, DType type, Location where);

// Refuses what `bytes_of` does, and also data that is null or not aligned to an element.
View view_of(std::string_view subject, void* data, std::span<const int64_t> shape, DType type, Location where);

// For messages: "f32", "(2, 3)" and "f32 (2, 3)".
std::string name_of(DType type);
std::string describe_numbers(std::span<const int64_t> numbers);
std::string describe_array(DType type, std::span<const int64_t> shape);

}  // namespace taut::detail
