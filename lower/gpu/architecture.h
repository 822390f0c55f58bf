// The generation of GPUs that a kernel is compiled for.
#pragma once

#include <taut/error.h>

#include <cstdint>
#include <string>

namespace taut::detail {

struct GpuArchitecture {
  int number = 0;            // 80 for sm_80.
  int64_t shared_bytes = 0;  // The most that one block may have.
};

// By a name such as "sm_90". Without one, the oldest.
GpuArchitecture find_gpu_architecture(const std::string& name, Location where);

}  // namespace taut::detail
