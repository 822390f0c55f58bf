// The same stages, over other tensors and at given sizes.
#pragma once

#include "graph/rebuild.h"

namespace taut::detail {

// Unlike a Rebuilder it goes stage by stage, so it can replace a stage inside an operator. What it makes belongs to no
// operator.
class Restater {
 public:
  explicit Restater(ExprMap sizes = {}) : sizes_(std::move(sizes)) {}

  // What is to stand for a tensor, in all that is restated from now on.
  void replace(const Tensor& tensor, const Tensor& other) { restated_[tensor] = other; }
  bool has(const Tensor& tensor) const { return restated_.contains(tensor); }
  // Restates what leads to it too, as far back as the tensors that it has.
  Tensor of(const Tensor& tensor);

 private:
  ExprMap sizes_;
  TensorMap restated_;
};

// All the tensors that are computed together with this one.
std::vector<Tensor> results_with(const Tensor& tensor);

// The values of the sizes in the shapes of some placeholders. It refuses shapes that do not fit.
ExprMap sizes_from_shapes(const std::vector<Tensor>& inputs, const std::vector<std::vector<int64_t>>& shapes,
                          Location where);

}  // namespace taut::detail
