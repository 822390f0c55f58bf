// How units call one another. A unit's function is
//
//   TautStatus unit(TautCall*, [begin, end,] variables..., buffers..., [table of further buffers,] labels)
//
// A task is the unit of a parallel loop, and only it has `begin` and `end`. Its symbol is a TautTask instead, which the
// thread pool can call. That reads the other arguments from its closure, and calls the function above.
#pragma once

#include <string>

#include "codegen/scope.h"

namespace taut::detail {

// The function that callers name, which is declared if the module does not have it yet.
llvm::Function* function_of(llvm::Module& module, const Unit& unit);

// The function for a unit's statements. For a task, this also defines the TautTask that calls it.
llvm::Function* function_for_body(ModuleState& module, const Unit& unit);

// What the parameters of that function stand for.
Scope bind_parameters(llvm::Function* function, const Unit& unit);

// Fails if the unit does.
void emit_call(Builder& b, const Scope& scope, const CallUnit& call);

}  // namespace taut::detail
