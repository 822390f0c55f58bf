// From LLVM IR to code in this process.
#pragma once

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "codegen/target.h"

namespace llvm {
class LLVMContext;
class Module;
}  // namespace llvm

namespace taut::detail {

std::unique_ptr<llvm::Module> new_module(llvm::LLVMContext& context, const Machine& machine);

// Verifies the module, and then improves it. Vectors and unrolling are the schedule's business, and not done here.
void optimize(llvm::Module& module, const Machine& machine);

// Each of these spends the module.
std::string compile_to_object(llvm::Module& module, const Machine& machine);
std::string compile_to_assembly(llvm::Module& module, const Machine& machine);

using SymbolTable = std::vector<std::pair<std::string, void*>>;

// Links an object against the imports and the libraries of the process, and gives the address of one of its symbols.
// The code is freed with the last copy of that pointer.
std::shared_ptr<void> load_object(const std::string& object, const SymbolTable& imports, const std::string& symbol);

}  // namespace taut::detail
