// Finds the stages whose work a schedule multiplies, and the directive that does it.
#pragma once

#include <taut/explain.h>

#include <vector>

#include "bound/plan.h"
#include "explain/sizes.h"

namespace taut::detail {

// `explanation` has the figures of the plan's stored stages. The largest factor comes first.
std::vector<WorkWarning> warnings_for(const Explanation& explanation, const Plan& plan, const Sizes& sizes,
                                      int64_t work_limit);

}  // namespace taut::detail
