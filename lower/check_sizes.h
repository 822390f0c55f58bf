#pragma once

#include <vector>

#include "lower/buffer_map.h"
#include "lower/program.h"

namespace taut::detail {

// Makes sure that shapes are legal, and that buffers keep to the limit on their size, to set_buffer_size and to the
// capacity of their scopes. Refuses what constants decide, and returns checks for the rest.
std::vector<Expr> check_sizes(const Plan& plan, const BufferMap& buffers, const LoopProgram& program);

}  // namespace taut::detail
