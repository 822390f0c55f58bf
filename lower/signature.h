#pragma once

#include <unordered_map>
#include <vector>

#include "bound/plan.h"
#include "lower/program.h"

namespace taut::detail {

// A kernel's arguments, as they are known before bound inference.
struct Arguments {
  std::vector<Tensor> tensors;
  std::vector<Parameter> parameters = {};              // One for each.
  std::unordered_map<Tensor, BufferRef> buffers = {};  // In which the loops find each.
  ArgumentViews views = {};
};

// Gives each argument a buffer, and a view if its layout is not dense. Refuses a tensor that cannot be an argument.
Arguments lay_out_arguments(const ScheduleData& schedule, const std::vector<Tensor>& tensors,
                            const std::vector<ArrayLayout>& layouts, Location where);

// Sets a program's parameters and constants, and returns the buffer of each such tensor. Refuses arguments that do
// not match the plan. Appends to `checks` those that make the extents of the arrays agree.
std::unordered_map<Tensor, BufferRef> bind_arguments(const Plan& plan, const Arguments& arguments, LoopProgram& program,
                                                     std::vector<Expr>& checks, Location where);

}  // namespace taut::detail
