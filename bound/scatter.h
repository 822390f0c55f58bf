// The region of a scatter, and the nest that starts it off.
#pragma once

#include <optional>

#include "bound/plan.h"

namespace taut::detail {

// The stage that copies a scatter's base, in vectors.
StageData copy_of_base(const StageData& scatter);

// Turns the box that is read of a scatter into the region to compute, with the updates that can land in it. None if
// the prepared `formula`'s indices do not tell which those are.
std::optional<RegionData> narrow_scatter(RegionData box, const Formula& formula, const Realization& realization);

}  // namespace taut::detail
