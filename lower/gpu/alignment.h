#pragma once

#include "lower/buffer.h"
#include "runtime/layout.h"

namespace taut::detail {

// The greatest power of two, up to the widest access, of which the address of a load is known to be a multiple.
int64_t known_alignment(const Expr& load);

}  // namespace taut::detail
