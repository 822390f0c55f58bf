// Names and places for the tensors that a pass or an importer makes. Exported for the importer, but not part of the
// API.
#pragma once

#include <taut/tensor.h>

#include <functional>
#include <string>
#include <vector>

namespace taut::detail {

struct Naming {
  // One name for each result. A result with an empty name, or beyond the last, keeps its own.
  std::vector<std::string> results;
  // Names the stages that lead to the first result after it: "softmax.exp" becomes "y.exp".
  bool names_stages = false;
  // If it is known, this is where all is defined, and what every check reports when it fails.
  Location place = {};
};

// Calls `body` and gives its results. Only the tensors that it defines are named: an older one stays as it is.
[[gnu::visibility("default")]] std::vector<Tensor> define_named(const Naming& naming,
                                                                const std::function<std::vector<Tensor>()>& body);

}  // namespace taut::detail
