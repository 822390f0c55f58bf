// What quantized attention shares with the other quantized layers.
#pragma once

#include "onnx/operators.h"

namespace taut::importer {

// Where a node has a factor of a product and its parameters.
struct FactorInputs {
  int codes, scale, zero_point;
};

// The matrix product of what two quantized factors stand for, in f32.
Tensor product_of_quantized(const Node& node, const FactorInputs& a, const FactorInputs& b);

}  // namespace taut::importer
