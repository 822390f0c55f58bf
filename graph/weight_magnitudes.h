// How large quantized weights really are. Their type allows far more than most of them take.
#pragma once

#include <taut/tensor.h>

#include <vector>

namespace taut::detail {

// Of the absolute values of some weights.
struct Magnitudes {
  int64_t largest = 0, total = 0;
};

// For each index along an axis. Unless they are constant bytes, perhaps centred and transposed, it is what their range
// allows. Their shape must be fixed.
std::vector<Magnitudes> magnitudes_along(const Tensor& weights, int axis);

// The largest absolute value that the range of a tensor of integers allows.
int64_t largest_magnitude(const Tensor& x);

}  // namespace taut::detail
