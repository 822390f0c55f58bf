#pragma once

#include <taut/kernel.h>

namespace taut::detail {

// The second half of `build`.
Kernel compile(const Program& program, Location where = Location::current());

}  // namespace taut::detail
