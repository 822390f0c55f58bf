// A schedule by rule, and the evaluation of constants ahead of time. docs/auto_schedule.md has the rules.
#pragma once

#include <taut/schedule.h>

#include <cstdint>
#include <string>
#include <vector>

#pragma GCC visibility push(default)
namespace taut {

struct AutoScheduleOptions {
  /// The CPU to choose tiles for, as in `BuildOptions`. By default this one.
  std::string cpu = {};
};

/// Schedules every stage that no directive has touched. Gives its choices as C++ that does the same to a
/// Schedule called `s`.
std::string auto_schedule(Schedule& schedule, const AutoScheduleOptions& options = {},
                          Location where = Location::current());

/// All the stages of a schedule, inputs and caches too, producers first.
std::vector<Tensor> stages_of(const Schedule& schedule);

/// Like `cache_read`, but the copy lies in panels: `axis` is cut into runs of `width`, whose number is a new first
/// axis and whose elements are the last. Zeros fill the last panel.
Tensor pack(Schedule& schedule, const Tensor& source, const Axis& axis, int64_t width,
            const std::vector<Tensor>& readers, Location where = Location::current());

/// Computes these stages now, each as it is scheduled, and keeps their values as constants. They must depend on
/// constants alone, and be computed at root.
void precompute(Schedule& schedule, const std::vector<Tensor>& tensors, Location where = Location::current());

}  // namespace taut
#pragma GCC visibility pop
