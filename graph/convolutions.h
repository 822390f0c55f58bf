// Faster forms of a convolution. Each gives a tensor of the same shape, or null where it does not pay.
#pragma once

#include <taut/ops.h>
#include <taut/target.h>

#include <vector>

namespace taut::detail {

// The parts of op::conv or op::widening_conv.
struct Convolution {
  explicit Convolution(const Tensor& result);

  bool has_fixed_padding() const;
  // For the same convolution of other tensors. Its padding must be fixed.
  op::ConvOptions options() const;

  // The image with zeros around it, as (batch, these extents..., channels).
  Tensor padded_channels_last(const Tuple& padded) const;
  // As (window..., depth, filters).
  Tensor weights_channels_last() const;

  Tensor result, image, weights;
  Tuple window, strides, dilations, pad_before, pad_after;
  Tuple extents;  // The spatial ones of the result.
  int64_t groups;
  int64_t filters = 0, depth = 0;  // Of one group. Both are 0 if either is symbolic.
};

// The same sums, with the channels innermost.
Tensor convolve_channels_last(const Convolution& conv, const Target& target);

// Fewer products, by Winograd's minimal filtering.
Tensor convolve_by_winograd(const Convolution& conv, const Target& target);

}  // namespace taut::detail
