// All the way from a model's graph to its kernel. Exported for the importer, but not part of the API.
#pragma once

#include <taut/kernel.h>

#include <vector>

namespace taut::detail {

struct ModelKernelOptions {
  BuildOptions build = {};
  bool winograd = true;
  // If no call will give it a view, the whole kernel can come from the cache on disk, and not just its machine code.
  bool takes_only_dense = true;
};

// graph::optimize, auto_schedule and build. The kernel takes the inputs and then the outputs.
[[gnu::visibility("default")]] Kernel build_model_kernel(const std::vector<Tensor>& inputs,
                                                         const std::vector<Tensor>& outputs,
                                                         const ModelKernelOptions& options);

}  // namespace taut::detail
