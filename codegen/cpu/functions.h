// From a program's units and its host plan to the functions of an LLVM module.
#pragma once

#include "codegen/builder.h"
#include "lower/program.h"

namespace taut::detail {

// Other modules can call the function. The units that it calls may lie in other modules too.
void emit_unit(ModuleState& module, const Unit& unit);

// The program's TautEntry, which is called `entry_symbol`.
void emit_host(ModuleState& module, const LoopProgram& program);

// Both, for a module that has the whole program. Only the entry can be called from outside. Once that
// is renamed, the module can take another program.
void emit_program(ModuleState& module, const LoopProgram& program);

}  // namespace taut::detail
