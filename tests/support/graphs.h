// Small definitions that many tests start from.
#pragma once

#include <taut/tensor.h>

namespace taut::test {

Tensor copy_of(const Tensor& source, const Name& name);
Tensor plus_one(const Tensor& source, const Name& name);

// The sum over the last axis, whose reduction axis is named k.
Tensor row_sums(const Tensor& source, const Name& name);
Tensor matrix_product(const Tensor& a, const Tensor& b, const Name& name);

// The sum of each window of `width` along every axis, written out as separate reads.
Tensor window_sums(const Tensor& source, int width, const Name& name);

// The input A, B = A + 1 and C = B + 1, in f32.
struct Chain {
  explicit Chain(const Shape& shape);

  Tensor a, b, c;
};

}  // namespace taut::test
