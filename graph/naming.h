// Names for the tensors that an importer makes. Exported for it, but not part of the API.
#pragma once

#include <taut/tensor.h>

#include <string>

namespace taut::detail {

// Renames a tensor that was defined since `older`, and that nobody else has yet.
[[gnu::visibility("default")]] void rename_if_new(const Tensor& tensor, const std::string& name, const Tensor& older);
// The same, and names after it the new stages that it reads.
[[gnu::visibility("default")]] void name_new_stages(const Tensor& tensor, const std::string& name, const Tensor& older);

}  // namespace taut::detail
