// Schedule::precompute, for callers that keep its kernels.
#pragma once

#include <taut/schedule.h>

#include "codegen/kernel_image.h"

namespace taut::detail {

struct Precomputation {
  bool cached = false;                   // As in BuildOptions.
  std::vector<KernelImage> images = {};  // Of the kernels that it ran.
  std::vector<Array> values = {};        // What they gave, in order.
};

void precompute_stages(Schedule& s, const std::vector<Tensor>& stages, Precomputation& ahead, Location where);

// The outputs of a kernel that takes nothing else. Afterwards those of its constants that are mapped take no memory.
std::vector<Array> precomputed_by(const Kernel& kernel, const std::vector<Array>& constants, Location where);

}  // namespace taut::detail
