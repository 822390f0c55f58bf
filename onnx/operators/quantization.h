// Linear quantization, as the converters of quantized layers need it: x = (code - zero point) * scale.
#pragma once

#include "onnx/operators/casts.h"

namespace taut::importer {

// Which elements share a scale and a zero point, unless there is one for all.
struct Granularity {
  int64_t axis = 1;
  int64_t block_size = 0;  // With none, the parameters are vectors that run along the axis.
};

// An input that may be left out, and is then a scalar 0.
Value zero_point_input(const Node& node, int k, StorageType type);

// The result has the zero point's type. x and the scale are floats.
Value quantized(const Tensor& x, const Tensor& scale, const Value& zero_point, const Granularity& granularity = {},
                bool saturates = true);
// The result has the scale's type.
Tensor dequantized(const Value& codes, const Tensor& scale, const Value& zero_point,
                   const Granularity& granularity = {});

// In u8, with the least scale that covers all of x and 0.
struct DynamicQuantization {
  explicit DynamicQuantization(const Tensor& x);
  Tensor codes, scale, zero_point;
};

// Element k of a row of bytes, each of which holds 8 / bits of them with the first in its lowest bits.
Expr field_at(const Tensor& bytes, Tuple index, int64_t bits);
// The attribute "bits", which must suit that.
int64_t field_bits(const Node& node);

}  // namespace taut::importer
