#pragma once

#include <unordered_map>
#include <vector>

#include "bound/plan.h"
#include "lower/program.h"

namespace taut::detail {

// Sets a program's parameters and constants, and returns the buffer of each such tensor. Refuses arguments that do
// not match the plan. Appends to `checks` those that make the extents of the arrays agree.
std::unordered_map<Tensor, BufferRef> bind_arguments(const Plan& plan, const std::vector<Tensor>& arguments,
                                                     LoopProgram& program, std::vector<Expr>& checks, Location where);

}  // namespace taut::detail
