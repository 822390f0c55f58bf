// Throwing an Error.
#pragma once

#include <taut/error.h>

#include <string>
#include <string_view>
#include <vector>

namespace taut::detail {

// The parts of an Error, but for its place.
struct Refusal {
  std::string cause;
  std::string state = {};
  std::string hint = {};

  Error at(Location where) const { return {where, cause, state, hint}; }
};

[[noreturn]] void refuse(Location where, const Refusal& refusal);

// Throws for a broken invariant: a fault of Taut's, not of its user's.
[[noreturn]] void internal_error(const std::string& what);
inline constexpr const char* internal_prefix = "internal error, please report it: ";

// An error that waits for numbers which only a running kernel has. Each {} in its cause and then in its state stands
// for the next number, and {{ and }} there stand for braces. The hint is plain text.
struct Failure {
  Location where;
  Refusal message;
  bool is_internal = false;

  Error error(const std::vector<std::string>& details) const;
};

// Each {} in the message stands for the next detail, and {{ and }} for braces. A stray brace stays as it is.
std::string fill_in(std::string_view message, const std::vector<std::string>& details);

}  // namespace taut::detail
