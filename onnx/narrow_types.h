// ONNX's floats of 8 bits or fewer, and its integers of fewer. They are storage only: an element is a u8 with the value
// in its low bits, as in the Python package ml_dtypes.
#pragma once

#include <cstdint>
#include <string_view>

namespace taut::detail {

struct NarrowType {
  int64_t onnx_type;
  std::string_view name;  // As in "tensor(float8e4m3fn)".
  int bits;
};

// Null for any other type.
const NarrowType* narrow_type(int64_t onnx_type);

}  // namespace taut::detail
