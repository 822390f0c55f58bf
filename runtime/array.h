// What an Array holds.
#pragma once

#include <taut/tensor.h>

#include <cstdint>
#include <memory>
#include <vector>

#include "runtime/layout.h"
#include "runtime/refuse.h"

namespace taut::detail {

inline constexpr int64_t cache_line_bytes = 64;

struct ArrayData : View {
  std::vector<int64_t> extents, steps;  // What `shape` and `strides` point into.
  std::shared_ptr<void> owner;
};

// A view of the caller's memory, which keeps `owner` alive.
Array wrap_array(void* data, const std::vector<int64_t>& shape, DType type, std::shared_ptr<void> owner,
                 Location where);

// The same for a view that has been checked. The array has its own copy of the shape and the strides.
Array wrap_view(const View& view, std::shared_ptr<void> owner);

// A new array, zeroed and aligned to a cache line.
Array allocate_array(const std::vector<int64_t>& shape, DType type, Location where);
// The same on the GPU of this thread's stream.
Array allocate_on_gpu(const std::vector<int64_t>& shape, DType type, Location where);

// For code that is about to touch its elements.
void require_in_cpu_memory(const Array& array, Location where);

// The same elements, in dense storage of their own.
Array copy_of(const Array& array, Location where);

// Between two arrays of one type and shape.
void copy_elements(const Array& from, const Array& to);

// A function that calls this one with dense copies of the views that are not dense, and copies its results back.
ExternFunction on_dense_arrays(ExternFunction function);

// Calls `function` with a 0 of the C++ type that holds an integer or a boolean of this type.
template <class Function>
auto with_integer_type(DType type, Function function) {
  switch (type) {
    case DType::i8: return function(int8_t{});
    case DType::i16: return function(int16_t{});
    case DType::i32: return function(int32_t{});
    case DType::i64: return function(int64_t{});
    case DType::boolean:
    case DType::u8: return function(uint8_t{});
    case DType::u16: return function(uint16_t{});
    case DType::u32: return function(uint32_t{});
    case DType::u64: return function(uint64_t{});
    case DType::f16:
    case DType::bf16:
    case DType::f32:
    case DType::f64: break;
  }
  internal_error(name_of(type) + " was taken for an integer type");
}

}  // namespace taut::detail
