// Reusing LLVM's TargetMachines.
#pragma once

#include <string>

#include "codegen/cpu/machine.h"

namespace taut::detail {

// What find_machine gives, but kept for the next build once its last copy is gone. The tables that LLVM fills in on a
// machine's first use take as long as a small kernel does.
Machine borrow_machine(const std::string& cpu, Location where);

// This CPU with its features, and the version of LLVM.
std::string identity_of_host();
// LLVM's name of it, such as "znver3".
std::string name_of_host();

}  // namespace taut::detail
