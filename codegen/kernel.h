#pragma once

#include <taut/kernel.h>

#include "runtime/signature.h"

namespace taut::detail {

struct Parameter;
ArgumentRule rule_of(const Parameter& parameter);

// The second half of `build`.
Kernel compile(const Program& program, Location where = Location::current());

// For any CPU of this architecture, even one whose code this one cannot run.
std::string assembly_of(const Program& program);

}  // namespace taut::detail
