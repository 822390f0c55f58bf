// The results of tuning in the cache folder, which many processes share.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "autoschedule/precompute.h"
#include "autoschedule/search/result_text.h"

namespace taut::detail {

// This CPU. Features that a virtual machine hides count only if they narrow the vectors.
[[gnu::visibility("default")]] std::string tuned_cpu();
// Of a schedule that is about to be tuned on this CPU.
std::string tuning_key(const Schedule& schedule, int threads, Location where);

// The fastest first.
std::vector<TunedResult> kept_results(const std::string& key);
// Refuses a cache folder in which nothing can be kept.
void check_results_can_be_kept(Location where);
// With the cache turned off they last as long as the process.
void keep_result(const TunedResult& result, Location where);
void forget_result(const TunedResult& result);

// Makes the calls of a trace that go beyond those which the schedule has had.
void apply_rest(Schedule& schedule, const Trace& trace, Precomputation& ahead, Location where);
// Applies the kept result, if there is one and the environment does not turn them off.
bool apply_kept_result(Schedule& schedule, int threads, Precomputation& ahead, Location where);
// It changes whenever what `apply_kept_result` would do might.
std::string state_of_kept_results(int threads);

}  // namespace taut::detail
