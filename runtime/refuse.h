// The one form that all error messages take.
#pragma once

#include <taut/error.h>

#include <string>

namespace taut::detail {

struct Refusal {
  std::string cause;
  std::string state = {};  // How things stand, where that helps. May span lines.
  std::string hint = {};
};

// Throws "file:line: cause", with the state and the hint on lines of their own. An empty Location is left out.
[[noreturn]] void refuse(Location where, const Refusal& refusal);

// Throws for a broken invariant: a fault of Taut's, not of its user's.
[[noreturn]] void internal_error(const std::string& what);

}  // namespace taut::detail
