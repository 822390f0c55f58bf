// A schedule that a cost model chooses. docs/auto_schedule.md says how.
#pragma once

#include <taut/schedule.h>

#include <string>

#pragma GCC visibility push(default)
namespace taut {

/// For `auto_schedule`.
struct AutoScheduleOptions {
  /// The CPU to choose tiles for, as in `BuildOptions`. By default this one.
  std::string cpu = {};
  /// Likewise, for the kernel that precomputes constants.
  bool cached = false;
  /// The device to schedule for. `cuda` and `simulated` get the same schedule, which suits any GPU from sm_80 on.
  Device device = Device::cpu;
  /// Takes the schedule that `tune` has kept for this graph and this CPU, if there is one.
  bool tuned = false;
  /// As in `BuildOptions`. What is tuned for one thread is kept apart from what is tuned for several.
  int threads = 0;
};

/// Schedules every stage that no directive has touched. Gives its choices as C++ that does the same to a
/// Schedule called `s`.
std::string auto_schedule(Schedule& schedule, const AutoScheduleOptions& options = {},
                          Location where = Location::current());

}  // namespace taut
#pragma GCC visibility pop
