// Whether a stage that is stored outside its loop does better with a sliding box than with its slots.
#pragma once

#include "bound/plan.h"

namespace taut::detail {

// `box` has its reuses, and `slots` is the region that the stage would have without a window.
bool box_beats_slots(const Run& box, const RegionData& slots, const Realization& realization);

}  // namespace taut::detail
