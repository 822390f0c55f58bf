// The second half of `build`, for tests that write or change a Program themselves.
#pragma once

#include <taut/kernel.h>

namespace taut::detail {

Kernel compile(const Program& program, Location where = Location::current());

}  // namespace taut::detail
