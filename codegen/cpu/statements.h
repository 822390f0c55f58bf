// From statements to LLVM IR.
#pragma once

#include <vector>

#include "codegen/scope.h"

namespace taut::detail {

// Emits a statement of the scope's unit. `slots` has the address of each of its slots of memory.
void emit_statement(Builder& b, Scope& scope, const std::vector<BufferAddress>& slots, const Stmt& stmt);

}  // namespace taut::detail
