// Checks the shapes of the operands that a converter indexes by itself.
#pragma once

#include "onnx/operators.h"

namespace taut::importer {

// The tensor, with this shape. A null extent stands for its own. An extent that differs is an Error: now if both are
// numbers, and otherwise when the model runs. `what` names the tensor there, as in "its scale".
Tensor with_shape(const Tensor& tensor, const Tuple& shape, const std::string& what);
inline Tensor with_rank(const Tensor& tensor, int rank, const std::string& what) {
  return with_shape(tensor, Tuple(rank), what);
}

bool has_one_element(const Tensor& tensor);
// The same element at rank 0.
Tensor as_scalar(const Tensor& tensor, const std::string& what);

// An attribute that counts something, and so is from `least` to 2^31.
int64_t count_attribute(const Node& node, const std::string& name, std::optional<int64_t> otherwise = {},
                        int64_t least = 1);

}  // namespace taut::importer
