#include "runtime/refuse.h"

namespace taut::detail {

std::string Refusal::text() const {
  return cause + (state.empty() ? "" : "\n  " + state) + (hint.empty() ? "" : "\n  hint: " + hint);
}

std::string line_of(Location where) {
  return where.line() == 0 ? "" : where.file_name() + (":" + std::to_string(where.line())) + ": ";
}

void refuse(Location where, const Refusal& refusal) { throw Error(line_of(where) + refusal.text()); }

void internal_error(const std::string& what) { throw Error("internal error, please report it: " + what); }

std::string fill_in(std::string_view message, const std::vector<std::string>& details) {
  std::string text;
  for (size_t next = 0; !message.empty();) {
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

}  // namespace taut::detail
