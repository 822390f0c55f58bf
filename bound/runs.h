// Chooses what a stage holds.
#pragma once

#include <vector>

#include "bound/dims.h"
#include "bound/projection.h"

namespace taut::detail {

inline constexpr size_t only_the_box = 0;

struct RunRequest {
  const StageData& stage;
  Accesses accesses;
  size_t outer;      // The number of loops around the stage.
  Facts facts;       // What is known there.
  size_t most_runs;  // Beyond this many, runs are stacked. It may be `only_the_box`.
  // Loops of the stage that must not shrink to one iteration, each as the numbers of its root axes.
  std::vector<std::vector<int>> pinned_loops;
  ReadyTest is_ready;
  int64_t operation_limit;
};

// The smallest runs that serve the accesses, with their guards. The box wins a tie.
RegionData choose_runs(const RunRequest& request);

// One run of all the elements.
RegionData whole_tensor(const Definition& definition, Accesses accesses);

}  // namespace taut::detail
