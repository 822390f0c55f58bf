// From LLVM IR to machine code.
#pragma once

#include <taut/error.h>

#include <memory>
#include <string>

#include "codegen/cpu/machine.h"

namespace llvm {
class LLVMContext;
class Module;
}  // namespace llvm

namespace taut::detail {

// The schedule has done the work of LLVM's loop passes. What is left is to clean up, and to hoist invariants.
// `hoisting` is LLVM's "licm", or "licm-without-promotion", which does not read early what a loop also writes.
std::string clean_up_passes(std::string_view hoisting);

// One module on its way through LLVM. Several may be under way at once, on different threads.
class Translation {
 public:
  explicit Translation(Machine machine);
  ~Translation();

  // It starts empty.
  llvm::Module& module() { return *module_; }

  // All that decides the code of the module as it now is.
  std::string source() const;

  // Verifies the module, and then improves it. Vectors and unrolling are the schedule's business, and not done here.
  void optimize();
  // Verifies it, and runs passes by the names that LLVM's `opt` has for them.
  void run_passes(const std::string& names);
  // From now on it is for another machine.
  void retarget(Machine machine);

  // Only one of these may be called, and once, because LLVM changes the module as it generates code.
  std::string object();
  std::string assembly();

 private:
  Machine machine_;
  std::unique_ptr<llvm::LLVMContext> context_;
  std::unique_ptr<llvm::Module> module_;
};

// LLVM ends the process when it runs out of memory, so ask first. `size` is that of the units in a module, and the
// threads each have such a module under way.
bool has_memory_to_compile(int64_t size, int threads);
void require_memory_to_compile(int64_t size, Location where);

}  // namespace taut::detail
