// One step of a dot product, by the best instructions for it. That of integers is exact.
#pragma once

#include "codegen/builder.h"
#include "lower/narrow_products.h"

namespace taut::detail {

// Four bytes, two i16 or two bf16 for each lane of a sum. The range says whether bytes are signed.
struct PackedFactors {
  Value* values;
  ConstantInterval range;
};

// Adds to each i32 or f32 of `sum` the products of its factors. The target must have a dot product of such factors,
// or of wider ones.
Value* emit_dot(Builder& b, Value* sum, PackedFactors x, PackedFactors y);

}  // namespace taut::detail
