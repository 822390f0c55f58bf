// From the loop IR to LLVM IR.
#pragma once

#include <vector>

#include "codegen/target.h"
#include "lower/ir.h"
#include "runtime/call.h"

namespace llvm {
class Module;
}

namespace taut::detail {

// Adds the program's TautEntry to the module. Gives the extern stages, in the order of the indices that it uses.
std::vector<ExternStage> emit_program(const LoopProgram& program, Features features, llvm::Module& module);

}  // namespace taut::detail
