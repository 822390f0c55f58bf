// An Error quotes the line that called the library. To the user of a model, that line means nothing.
#pragma once

#include <taut/error.h>

#include <string>

namespace taut::detail {

// The message without any "file.cc:12: " before it.
inline std::string without_lines(std::string message) {
  for (size_t at = message.find(".cc:"); at < message.find(": "); at = message.find(".cc:")) {
    if (message.find_first_not_of("0123456789", at + 4) != message.find(": ")) break;
    message.erase(0, message.find(": ") + 2);
  }
  return message;
}

// The same on one line, and without the hint, which speaks of C++.
inline std::string cause_of(const Error& error) {
  std::string cause = without_lines(error.what());
  cause = cause.substr(0, cause.find("\n  hint: "));
  for (size_t at = cause.find("\n  "); at != std::string::npos; at = cause.find("\n  ", at)) cause.replace(at, 3, "; ");
  return cause;
}

}  // namespace taut::detail
