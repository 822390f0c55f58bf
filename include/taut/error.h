#pragma once

#include <source_location>
#include <stdexcept>

#pragma GCC visibility push(default)
namespace taut {

/// The base of all that Taut throws. `what()` gives the caller's line, the cause and a hint.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The line that an Error quotes. Pass one on to have errors point at your own caller.
using Location = std::source_location;

}  // namespace taut
#pragma GCC visibility pop
