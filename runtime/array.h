// What an Array holds.
#pragma once

#include <taut/array.h>

#include <cstdint>
#include <memory>
#include <vector>

#include "runtime/layout.h"

namespace taut::detail {

inline constexpr int64_t cache_line_bytes = 64;

struct ArrayData : View {
  std::vector<int64_t> extents;  // What `shape` points into.
  std::shared_ptr<void> owner;
};

Array wrap_array(void* data, std::vector<int64_t> shape, DType type, std::shared_ptr<void> owner, Location where);

// Zeroed, and aligned to a cache line.
Array allocate_array(std::vector<int64_t> shape, DType type, Location where);
// With storage of its own.
Array copy_of(const Array& array, Location where);

// Calls `function` with a 0 of the C++ type that holds an integer or a boolean of this type.
template <class Function>
auto with_integer_type(DType type, Function function) {
  switch (type) {
    case DType::i8: return function(int8_t{});
    case DType::i16: return function(int16_t{});
    case DType::i32: return function(int32_t{});
    case DType::boolean:
    case DType::u8: return function(uint8_t{});
    case DType::u16: return function(uint16_t{});
    case DType::u32: return function(uint32_t{});
    case DType::u64: return function(uint64_t{});
    default: return function(int64_t{});
  }
}

}  // namespace taut::detail
