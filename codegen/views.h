// Calling a Kernel on memory that no Array describes. Python does, since making an Array costs more than a small call.
#pragma once

#include <taut/kernel.h>

#include "runtime/signature.h"

namespace taut::detail {

[[gnu::visibility("default")]] const Signature& signature_of(const Kernel& kernel);

// What `Kernel::run` does.
[[gnu::visibility("default")]] void run_on_views(const Kernel& kernel, std::span<const View* const> views);

// The extents of all the outputs, one after another. Those among the views may be null.
[[gnu::visibility("default")]] std::vector<int64_t> output_extents(const Kernel& kernel,
                                                                   std::span<const View* const> views, Location where);

}  // namespace taut::detail
