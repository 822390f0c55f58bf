// Between DLPack's tensors and Taut's.
#pragma once

#include <dlpack/dlpack.h>

#include "runtime/layout.h"

namespace taut::detail {

// DLManagedTensorVersioned of DLPack 1, which the headers of some systems lack.
struct VersionedTensor {
  static constexpr uint64_t read_only = 1;  // Among the flags.

  uint32_t major = 1, minor = 0;
  void* manager_ctx = nullptr;
  void (*deleter)(VersionedTensor* self) = nullptr;
  uint64_t flags = 0;
  DLTensor dl_tensor = {};
};

// These refuse a tensor that no kernel can take, with the cause.
View view_of(std::string_view subject, const DLTensor* tensor, Location where);
View view_of(std::string_view subject, const VersionedTensor* tensor, Location where);

// How DLPack spells the type.
DLDataType dlpack_type(DType type);

}  // namespace taut::detail
