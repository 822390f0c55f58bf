// A schedule by search, and the results that are kept. docs/tuning.md shows it at work.
#pragma once

#include <taut/array.h>
#include <taut/schedule.h>

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#pragma GCC visibility push(default)
namespace taut {

/// How far a search has come.
struct TuneProgress {
  /// Since it began.
  double seconds = 0;
  /// The schedules that it has compiled and timed, and those that it has ruled out before that.
  int64_t trials = 0;
  int64_t pruned = 0;
  /// The time of one run under the automatic schedule, and under the best so far.
  double automatic_seconds = 0;
  double best_seconds = 0;
};

/// For `tune`.
struct TuneOptions {
  /// How long to search. Timing the result once more comes on top.
  double seconds = 60;
  /// As in `BuildOptions`.
  int threads = 0;
  /// It is called a few times a second, and once at the end. If it gives false, the search ends with the best so far.
  std::function<bool(const TuneProgress&)> progress = {};
  /// Starts from the result that is kept in the cache folder, and keeps a better one there.
  bool cached = true;
  /// Of the order in which schedules are tried.
  uint64_t seed = 0;
  /// Shows no progress on the standard error.
  bool quiet = false;
};

/// Schedules every stage that no directive has touched, by timing schedules on this CPU. `arguments` are as for
/// `build`, and `inputs` has a typical array for each input among them. If it is empty, arrays are made up. Gives its
/// choices as `auto_schedule` does.
std::string tune(Schedule& schedule, const std::vector<Tensor>& arguments, const std::vector<Array>& inputs = {},
                 const TuneOptions& options = {}, Location where = Location::current());

/// Writes all the results that are kept into one file, and gives their number.
int64_t export_tuning(const std::string& path, Location where = Location::current());
/// Has this process use the results in such a file, keeps them in the cache folder if there is one, and gives their
/// number.
int64_t import_tuning(const std::string& path, Location where = Location::current());

}  // namespace taut
#pragma GCC visibility pop
