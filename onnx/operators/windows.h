// What the converters of all kinds of convolution share.
#pragma once

#include "onnx/operators.h"

namespace taut::importer {

// What a node's `conv_attributes` say. They must agree with its weights.
op::ConvOptions conv_options(const Node& node, const Tensor& weights);
std::vector<std::string> conv_attributes();

}  // namespace taut::importer
