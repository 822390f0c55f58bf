// One step of an integer dot product, by the best instructions that give it exactly.
#pragma once

#include "codegen/builder.h"
#include "lower/narrow_products.h"

namespace taut::detail {

// Four bytes or two i16 for each lane of a sum. The range says whether bytes are signed.
struct PackedFactors {
  Value* values;
  ConstantInterval range;
};

// Adds to each i32 of `sum` the products of its factors, and wraps. The target must have a dot product of such factors,
// or of wider ones.
Value* emit_dot(Builder& b, Value* sum, PackedFactors x, PackedFactors y);

}  // namespace taut::detail
