// The memory of a unit's function.
#pragma once

#include <vector>

#include "codegen/scope.h"

namespace taut::detail {

// Takes the memory of a unit's slots, emits `body` with their addresses, and gives the memory back whichever way that
// code leaves. With `in_table`, the addresses of scratch wait in memory and not in registers.
void emit_frame(Builder& b, const Scope& scope, bool in_table,
                llvm::function_ref<void(const std::vector<BufferAddress>& slots)> body);

}  // namespace taut::detail
