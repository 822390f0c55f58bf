#pragma once

#include <cstdint>
#include <memory>
#include <source_location>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

#pragma GCC visibility push(default)
namespace taut {

/// The place that an Error quotes: a line of C++, a line of another language, or a thing such as a model's node.
/// Pass one on to have errors point at your own caller. It converts to and from a `std::source_location`.
class Location {
 public:
  /// No place at all.
  constexpr Location() noexcept = default;
  constexpr Location(std::source_location line) noexcept : in_cpp_(line) {}

  /// The line of C++ that calls it or, as a default argument, that calls that function.
  static constexpr Location current(std::source_location line = std::source_location::current()) noexcept {
    return line;
  }
  /// A line that is not C++, such as one of a Python script. Each distinct text is kept until the process ends.
  static Location in_file(std::string_view file, uint_least32_t line);
  /// A place that has no line, such as `the node "conv1" (Conv)`. Its text is kept likewise.
  static Location named(std::string_view name) { return in_file(name, 0); }

  /// As in `std::source_location`. A named place has its name as its file, and 0 as its line.
  constexpr const char* file_name() const noexcept { return other_ != nullptr ? other_->name : in_cpp_.file_name(); }
  constexpr uint_least32_t line() const noexcept { return other_ != nullptr ? other_->line : in_cpp_.line(); }
  constexpr uint_least32_t column() const noexcept { return in_cpp_.column(); }
  constexpr const char* function_name() const noexcept { return in_cpp_.function_name(); }
  /// Empty unless it is a line of C++.
  constexpr operator std::source_location() const noexcept { return in_cpp_; }

  /// Whether it names a place, and whether that is a line of C++.
  constexpr bool is_known() const noexcept { return other_ != nullptr || is_cpp(); }
  constexpr bool is_cpp() const noexcept { return in_cpp_.line() != 0; }
  /// "file:line", the name of a named place, or nothing.
  std::string text() const { return file_name() + (line() == 0 ? "" : ":" + std::to_string(line())); }

 private:
  struct Other {
    const char* name;
    uint_least32_t line;
  };

  std::source_location in_cpp_;
  const Other* other_ = nullptr;
};

/// The base of all that Taut throws. `what()` has all four parts, for people to read:
///
///     place: cause
///       state
///       hint: hint
class Error : public std::runtime_error {
 public:
  explicit Error(const std::string& cause) : Error(Location(), cause) {}
  explicit Error(const char* cause) : Error(Location(), cause) {}
  Error(Location place, std::string cause, std::string state = {}, std::string hint = {})
      : runtime_error((place.is_known() ? place.text() + ": " : "") + cause + (state.empty() ? "" : "\n  " + state) +
                      (hint.empty() ? "" : "\n  hint: " + hint)),
        parts_(std::make_shared<Parts>(Parts{place, std::move(cause), std::move(state), std::move(hint)})) {}

  /// What is at fault, if that is known.
  Location place() const noexcept { return parts_->place; }
  /// What is wrong.
  const std::string& cause() const noexcept { return parts_->cause; }
  /// How things stand, such as a stage's loops. It may be empty, or span lines.
  const std::string& state() const noexcept { return parts_->state; }
  /// A way out. It may be empty.
  const std::string& hint() const noexcept { return parts_->hint; }

 private:
  struct Parts {
    Location place;
    std::string cause, state, hint;
  };

  std::shared_ptr<const Parts> parts_;  // Shared, so that copying an Error cannot throw.
};

/// An Error that is Taut's fault and not its user's. Please report it.
class InternalError : public Error {
 public:
  using Error::Error;
};

}  // namespace taut
#pragma GCC visibility pop
