// From a program to code in this process.
#pragma once

#include <memory>
#include <string>

#include "lower/program.h"

namespace taut::detail {

// Compiles the units on up to `max_threads` threads.
std::vector<std::string> compile_objects(const LoopProgram& program, int max_threads, Location where);
// Gives the address of the TautEntry. The code is freed with the last copy of that pointer.
std::shared_ptr<void> link_in_process(const LoopProgram& program, const std::vector<std::string>& objects,
                                      Location where);

// The same code as text, for people. The target may be one that this CPU cannot run.
std::string llvm_ir_of(const LoopProgram& program);
std::string assembly_of(const LoopProgram& program);

}  // namespace taut::detail
