#pragma once

#include "te/tensor/definition.h"

namespace taut::detail {

// Puts a check before each read, and each write of a scatter, that is not proved to stay inside its tensor.
// Refuses one that is certain to leave. This looks at the definition alone, so every schedule has the same checks.
Formula check_indices(Formula formula, const Definition& definition, int64_t operation_limit);

}  // namespace taut::detail
