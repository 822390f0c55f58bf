// Lets many runs share a loop nest, so that the code does not grow with the number of distant reads.
#pragma once

#include <vector>

#include "bound/plan.h"

namespace taut::detail {

// Runs that serve the same uses, and are no more than `most` unless they differ in the axes that their dims lie on.
// `facts` is what is known around the stage.
std::vector<Run> stack_runs(const std::vector<Run>& runs, size_t most, const Facts& facts);

}  // namespace taut::detail
