#pragma once

#include "codegen/builder.h"

namespace taut::detail {

// Gives a body to each fmod that the module calls, since a GPU has no C library.
void define_remainders(ModuleState& module);

}  // namespace taut::detail
