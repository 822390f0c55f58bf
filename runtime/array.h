// What an Array holds.
#pragma once

#include <taut/array.h>

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

namespace taut::detail {

inline constexpr int64_t cache_line_bytes = 64;

struct ArrayData {
  void* data = nullptr;
  std::vector<int64_t> shape;
  DType type = DType::f32;
  int64_t bytes = 0;
  std::shared_ptr<void> owner;
};

// Zeroed, and aligned to a cache line.
Array allocate_array(std::vector<int64_t> shape, DType type, Location where);

// "f32 (2, 3)"
std::string describe_array(DType type, const std::vector<int64_t>& shape);

}  // namespace taut::detail
