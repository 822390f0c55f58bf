// How often inlined stages are computed.
#pragma once

#include <utility>
#include <vector>

#include "bound/plan.h"
#include "explain/sizes.h"

namespace taut::detail {

// The inlined stages that do arithmetic on data, producers first. Each comes with the number of times that it is
// computed, over the number of its elements.
std::vector<std::pair<const StageData*, double>> recompute_factors_of_inlined(const Plan& plan, const Sizes& sizes,
                                                                              int64_t work_limit);

}  // namespace taut::detail
