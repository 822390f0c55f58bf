// Products of narrow integers, for quantized layers. They can use the CPU's dot product instructions.
#pragma once

#include <taut/ops.h>

#pragma GCC visibility push(default)
namespace taut::op {

/// As `matmul` and `conv`, for integers of 8 or 16 bits. The products and their sums are i32.
Tensor widening_matmul(const Tensor& a, const Tensor& b, Location where = Location::current());
Tensor widening_conv(const Tensor& x, const Tensor& weights, const ConvOptions& options = {},
                     Location where = Location::current());

}  // namespace taut::op
#pragma GCC visibility pop
