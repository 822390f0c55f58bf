// Builds the loop nests of a realization whose region is chosen.
#pragma once

#include "bound/plan.h"

namespace taut::detail {

// Adds to a realization the nest that computes one of its runs: the loops of `stage` around the prepared `formula`.
void add_nest(Realization& realization, size_t run, const StageData& stage, const Formula& formula, const Plan& plan);

}  // namespace taut::detail
