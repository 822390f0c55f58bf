// What `tune` does, for several kernels at once and with a farm. Exported for the importer and for Python, but not part
// of the API.
#pragma once

#include <taut/tune.h>

#include "autoschedule/search/search.h"

namespace taut::detail {

// What `tune` takes.
struct KernelToTune {
  Schedule schedule;
  std::vector<Tensor> arguments;
  std::vector<Array> inputs;
};

// Each schedule gets its choices. The kernels share the time, by how long each takes. The farm may be null.
[[gnu::visibility("default")]] void tune_kernels(std::vector<KernelToTune>& kernels, const TuneOptions& options,
                                                 const TrialFarm* farm, Location where);

// What a machine of a farm does with each trace. It keeps the best compiled from one trial to the next.
[[gnu::visibility("default")]] std::function<double(const Trace& best, const Trace& trace)> trial_timer(
    TuningProblem problem);

// The problem of timing a kernel on its inputs, or on arrays that are made up.
std::shared_ptr<TuningProblem> problem_for(const KernelToTune& kernel, int threads, Location where);

}  // namespace taut::detail
