// Keeps the channels of images innermost from one convolution to the next.
#pragma once

#include <taut/tensor.h>

#include <vector>

namespace taut::detail {

// From (batch, channels, rest...) to (batch, rest..., channels).
Tensor channels_moved_last(const Tensor& x);
// The way back, marked for `keep_channels_last`.
Tensor channels_first(const Tensor& x);

// Outputs of the same shapes and values, whose stages keep the layout of each `channels_first` as far as they can.
std::vector<Tensor> keep_channels_last(const std::vector<Tensor>& outputs);

}  // namespace taut::detail
