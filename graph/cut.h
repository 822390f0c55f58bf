// Running a graph as several kernels. Exported for the importer, but not part of the API.
#pragma once

#include <taut/tensor.h>

#include <unordered_map>
#include <vector>

namespace taut::detail {

// What a kernel of some outputs must be given.
struct KernelNeeds {
  std::vector<Tensor> placeholders;
  std::vector<Expr> sizes;
};
[[gnu::visibility("default")]] KernelNeeds needs_of(const std::vector<Tensor>& outputs);

// The same outputs, which read a placeholder in the place of each tensor that an earlier kernel has stored.
[[gnu::visibility("default")]] std::vector<Tensor> reading_stored(const std::vector<Tensor>& outputs,
                                                                  const std::unordered_map<Tensor, Tensor>& stored);

}  // namespace taut::detail
