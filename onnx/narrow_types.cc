#include "onnx/narrow_types.h"

#include <algorithm>
#include <array>

namespace taut::detail {
namespace {

constexpr auto narrow_types = std::to_array<NarrowType>({
    {17, "float8e4m3fn", 8},
    {18, "float8e4m3fnuz", 8},
    {19, "float8e5m2", 8},
    {20, "float8e5m2fnuz", 8},
    {21, "uint4", 4},
    {22, "int4", 4},
    {23, "float4e2m1", 4},
    {24, "float8e8m0", 8},
    {25, "uint2", 2},
    {26, "int2", 2},
    {27, "float6e2m3", 6},
    {28, "float6e3m2", 6},
});

}  // namespace

const NarrowType* narrow_type(int64_t onnx_type) {
  const auto* const found = std::ranges::find(narrow_types, onnx_type, &NarrowType::onnx_type);
  return found == narrow_types.end() ? nullptr : found;
}

}  // namespace taut::detail
