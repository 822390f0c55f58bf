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

}  // namespace taut::detail
