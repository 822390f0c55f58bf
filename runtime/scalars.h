// Plain numbers as arguments.
#pragma once

#include <variant>

#include "runtime/signature.h"

namespace taut::detail {

using PlainNumber = std::variant<int64_t, uint64_t, double>;

// Writes a number into `element` as the type of an input of shape (), and gives a view of that. As in an expression, a
// floating-point number is refused for an integer type, and so is an integer that does not fit. The floating-point
// settings must be the default ones.
View view_of_number(const Signature& signature, size_t index, PlainNumber number, uint64_t& element, Location where);

}  // namespace taut::detail
