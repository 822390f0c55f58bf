#include "runtime/refuse.h"

namespace taut::detail {
namespace {

// Takes the details from `next` on, and moves it past them.
std::string filled(std::string_view message, const std::vector<std::string>& details, size_t& next) {
  std::string text;
  while (!message.empty()) {
    if (message.starts_with("{}") && next < details.size()) {
      text += details[next++];
      message.remove_prefix(2);
    } else {
      text += message.front();
      message.remove_prefix(message.starts_with("{{") || message.starts_with("}}") ? 2 : 1);
    }
  }
  return text;
}

}  // namespace

void refuse(Location where, const Refusal& refusal) { throw refusal.at(where); }

void internal_error(const std::string& what) { throw InternalError(internal_prefix + what); }

Error Failure::error(const std::vector<std::string>& details) const {
  size_t next = 0;
  const std::string cause = filled(message.cause, details, next);
  return {where, cause, filled(message.state, details, next), message.hint};
}

std::string fill_in(std::string_view message, const std::vector<std::string>& details) {
  size_t next = 0;
  return filled(message, details, next);
}

}  // namespace taut::detail
