#pragma once

#include "graph/known_elements.h"
#include "onnx/model.h"

namespace taut::detail {

// A node while it is being converted.
struct OnnxStep {
  const OnnxNode& node;
  std::vector<Tensor> inputs;
  KnownElements& known;
  std::vector<bool> is_read = std::vector<bool>(inputs.size());
};

}  // namespace taut::detail
