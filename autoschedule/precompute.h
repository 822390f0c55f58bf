// Schedule::precompute, for callers that keep its kernel.
#pragma once

#include <taut/schedule.h>

#include "codegen/kernel_image.h"

namespace taut::detail {

struct Precomputation {
  bool cached = false;             // As in BuildOptions.
  KernelImage* image = nullptr;    // Is filled in, if there is one.
  std::vector<Array> values = {};  // What the kernel gave.
};

void precompute_stages(Schedule& s, const std::vector<Tensor>& stages, Precomputation& ahead, Location where);

// The outputs of a kernel that takes nothing else.
std::vector<Array> precomputed_by(const Kernel& kernel, Location where);

}  // namespace taut::detail
