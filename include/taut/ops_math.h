// More operators on whole tensors: contractions, normalizations and random numbers. The rules of ops.h hold here too.
#pragma once

#include <taut/ops.h>

#include <cstdint>
#include <string_view>
#include <vector>

#pragma GCC visibility push(default)
namespace taut::op {

/// A sum of products in Einstein's notation, as NumPy's: "bik,bkj->bij" is a batch of matrix products. The operands are
/// contracted two at a time, the cheapest pair first.
Tensor einsum(std::string_view equation, const std::vector<Tensor>& operands, Location where = Location::current());

/// log(sum(exp(x))) over the given axes; by default over all. It does not overflow.
Tensor reduce_logsumexp(const Tensor& x, const std::vector<int64_t>& axes = {}, const ReductionOptions& options = {},
                        Location where = Location::current());

/// The running products along an axis.
Tensor cumprod(const Tensor& x, int64_t axis, const CumsumOptions& options = {}, Location where = Location::current());

/// x / sqrt(mean(x * x) + epsilon) * scale, where `scale` broadcasts to x.
Tensor rms_norm(const Tensor& x, const Input& scale, const LayerNormOptions& options = {},
                Location where = Location::current());

/// For `group_norm`.
struct GroupNormOptions {
  double epsilon = 1e-5;
};

/// The formula of `layer_norm` on each of `groups` runs of channels of each image. `scale` and `bias` are scalars, or
/// have one entry per channel. With a group for each channel this is instance normalization.
Tensor group_norm(const Tensor& x, const Expr& groups, const Input& scale, const Input& bias,
                  const GroupNormOptions& options = {}, Location where = Location::current());

/// Random floats: from 0 up to but without 1, or with mean 0 and variance 1. Each is a hash of `seed`, an integer
/// scalar, and of its row-major position, so no schedule changes it. They are not fit for cryptography.
Tensor random_uniform(const Shape& shape, const Input& seed, DType type = DType::f32,
                      Location where = Location::current());
Tensor random_normal(const Shape& shape, const Input& seed, DType type = DType::f32,
                     Location where = Location::current());

}  // namespace taut::op
#pragma GCC visibility pop
