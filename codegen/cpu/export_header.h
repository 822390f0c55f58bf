// The C header of an exported kernel.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "codegen/cpu/machine.h"
#include "lower/program.h"

namespace taut::detail {

// The first line of every header, which tells it from one that a person wrote.
inline constexpr std::string_view header_mark = "// Written by Taut. Exporting the kernel again replaces this file.";

// A C identifier for any name. Its ending keeps it apart from keywords and from the C library.
std::string function_name(std::string_view kernel);

// `layouts` has the most that each parameter's may be.
std::string c_header(const std::string& function, const std::vector<Parameter>& all,
                     const std::vector<ArrayLayout>& layouts, bool has_sizes_from_data, const PortableMachine& machine);

}  // namespace taut::detail
