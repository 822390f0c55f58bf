// What it takes to move a statement into a function of its own.
#pragma once

#include <llvm/Transforms/Utils/FunctionComparator.h>

#include <set>
#include <span>
#include <string>
#include <vector>

#include "codegen/expressions.h"

namespace taut::detail {

// What a statement uses of the scope around it, in order of appearance.
struct Captures {
  std::vector<const Node*> variables;
  std::vector<BufferRef> buffers;
};
Captures captures_of(const Stmt& stmt, const Scope& scope);

// The variables' values, and then the buffers' addresses.
Values values_of(const Captures& captures, const Scope& scope);

// The reverse: the scope of a function that takes those as its parameters, after the TautCall.
Scope bind_parameters(llvm::Function* function, const Captures& captures);

// A user's name as part of the name of a function or a register, where it is only for people to read.
std::string label(std::string name);

// A call of one of the module's functions. The TautCall goes before the arguments.
struct Step {
  llvm::Function* function;
  Values arguments;
};

// The functions of a module. Those with the same code are merged, as the stages of a long chain often are.
class Functions {
 public:
  explicit Functions(ModuleState& shared) : shared_(shared), distinct_(Order{&globals_}) {}

  // Takes the TautCall and then these, and returns a TautStatus.
  llvm::Function* declare(const std::string& name, std::vector<llvm::Type*> parameters);

  // The function, or an earlier one just like it, which replaces it.
  llvm::Function* merge(llvm::Function* function);

  // Takes the steps until one fails. Many go in groups, since LLVM's time grows with the square of a function's size.
  void call_in_order(Builder& b, std::span<const Step> steps);

 private:
  struct Order {
    llvm::GlobalNumberState* globals;
    bool operator()(const llvm::Function* a, const llvm::Function* b) const {
      return llvm::FunctionComparator(a, b, globals).compare() < 0;
    }
  };

  // One step that takes these.
  Step combine(std::span<const Step> steps);

  ModuleState& shared_;
  llvm::GlobalNumberState globals_;
  std::set<llvm::Function*, Order> distinct_;
};

}  // namespace taut::detail
