// Constants without a copy. Exported for the importer, but not part of the API.
#pragma once

#include <taut/tensor.h>

namespace taut::detail {

// As `constant`, for a dense array that nothing will write to again.
[[gnu::visibility("default")]] Tensor constant_sharing(const Array& values, const Name& name, Location where);

}  // namespace taut::detail
