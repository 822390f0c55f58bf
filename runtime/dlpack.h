// Between DLPack's tensors and Taut's.
#pragma once

#include <dlpack/dlpack.h>

#include "runtime/layout.h"

namespace taut::detail {

// Refuses a tensor that no kernel can take, with the cause.
View view_of(std::string_view subject, const DLTensor* tensor, Location where);

// How DLPack spells the type.
DLDataType dlpack_type(DType type);

}  // namespace taut::detail
