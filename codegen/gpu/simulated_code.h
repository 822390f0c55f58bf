#pragma once

#include "codegen/gpu/kernel_function.h"

namespace taut::detail {

// Replaces a kernel by what runtime/simulator/abi.h describes, under the same symbol.
void rewrite_for_simulator(const KernelFunction& kernel, const Unit& unit);

}  // namespace taut::detail
