// What the converters of all kinds of convolution share.
#pragma once

#include "onnx/operators.h"

namespace taut::importer {

// What a node's `conv_attributes` say. They must agree with its weights.
op::ConvOptions conv_options(const Node& node, const Tensor& weights);
std::vector<std::string> conv_attributes();

// Adds input k to each channel of an image, if the node has it.
Tensor with_channel_bias(const Node& node, int k, const Tensor& image);

// One spatial axis of a window, as the attributes "strides", "dilations" and "pads" give it.
struct WindowSteps {
  int64_t stride, dilation, before, after;

  Expr span(const Expr& taps) const { return ((taps - 1) * dilation) + 1; }
  // The number of places that a window takes along an axis.
  Expr places(const Expr& extent, const Expr& taps) const {
    return ((before + extent + after - span(taps)) / stride) + 1;
  }
};
// For an image with a batch, channels and at least one more axis, which `rank` counts too.
std::vector<WindowSteps> window_steps(const Node& node, int rank);

}  // namespace taut::importer
