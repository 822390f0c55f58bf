// What was done to a Schedule, as a value that can be printed, saved and done again. See docs/schedules.md.
#pragma once

#include <taut/handle.h>

#include <cstddef>
#include <string>
#include <string_view>

namespace taut::detail {
struct TraceData;
}

#pragma GCC visibility push(default)
namespace taut {

/// The primitives that succeeded on a Schedule, in order. It names tensors and loops by number, so
/// `Schedule::replay` takes it for any schedule of an equal graph. It is immutable, and keeps no tensor alive.
class Trace : public detail::Handle<const detail::TraceData> {
 public:
  using Handle::Handle;

  /// The number of calls.
  size_t size() const;

  /// Source code that makes the same calls on a new Schedule called `s`.
  std::string as_cpp() const;
  std::string as_python() const;

  /// Text to keep, which has a format version and a checksum.
  std::string to_text() const;
  /// Reads what `to_text` gave. Damaged text, and that of a later version, is an Error.
  static Trace from_text(std::string_view text, Location where = Location::current());
};

}  // namespace taut
#pragma GCC visibility pop
