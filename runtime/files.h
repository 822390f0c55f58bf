// Writing a file whole or not at all.
#pragma once

#include <taut/error.h>

#include <initializer_list>
#include <string>
#include <string_view>

namespace taut::detail {

// Writes the parts beside `path`, and then gives them its name. A link there is replaced, not followed.
void replace_file(const std::string& path, std::initializer_list<std::string_view> parts,
                  Location where = Location::current());

}  // namespace taut::detail
