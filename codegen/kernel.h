#pragma once

#include <taut/kernel.h>

namespace taut::detail {

// The second half of `build`.
Kernel compile(const Program& program, Location where = Location::current());

// For any CPU of this architecture, even one whose code this one cannot run.
std::string assembly_of(const Program& program);

}  // namespace taut::detail
