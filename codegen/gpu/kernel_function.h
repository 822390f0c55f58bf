// A unit as a function that each thread of a GPU runs:
//
//   void unit(FailureRecord*, i64 address of its labels, variables..., buffers...)
#pragma once

#include "codegen/scope.h"

namespace taut::detail {

struct KernelFunction {
  // A global variable stands for it, so that LLVM can tell it from the others.
  struct SharedBuffer {
    BufferRef buffer;
    llvm::GlobalVariable* variable;
  };

  llvm::Function* function;
  std::vector<SharedBuffer> shared = {};
};

std::string kernel_symbol(const Unit& unit);

KernelFunction emit_kernel_function(ModuleState& module, const Unit& unit);

}  // namespace taut::detail
