// Calls a random program with other arguments than dense arrays of their own.
#pragma once

#include <optional>
#include <string>

#include "tests/fuzz/program.h"

namespace taut::fuzz {

// Each gives what goes wrong, if anything. `expected` has the arrays that a dense call leaves, one per argument.

// With each argument a view of random strides.
std::optional<std::string> fault_on_views(const RandomProgram& program, const Kernel& kernel,
                                          const std::vector<Array>& expected);

// A pair of an input and an output that could share an array, if there is one.
std::optional<InPlace> any_update_in_place(const RandomProgram& program);
// With that pair in one array. `kernel` was built for it.
std::optional<std::string> fault_in_place(const RandomProgram& program, const Kernel& kernel, const InPlace& update,
                                          const std::vector<Array>& expected);

}  // namespace taut::fuzz
