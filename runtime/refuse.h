// The one form that all error messages take.
#pragma once

#include <taut/error.h>

#include <string>
#include <string_view>
#include <vector>

namespace taut::detail {

struct Refusal {
  std::string cause;
  std::string state = {};  // How things stand, where that helps. May span lines.
  std::string hint = {};

  // The cause, with the state and the hint on lines of their own.
  std::string text() const;
};

// "file:line: ", or nothing for an empty Location.
std::string line_of(Location where);

// Throws the line and the text.
[[noreturn]] void refuse(Location where, const Refusal& refusal);

// Throws for a broken invariant: a fault of Taut's, not of its user's.
[[noreturn]] void internal_error(const std::string& what);

// Each {} in the message stands for the next detail, and {{ and }} for braces. A stray brace stays as it is.
std::string fill_in(std::string_view message, const std::vector<std::string>& details);

}  // namespace taut::detail
