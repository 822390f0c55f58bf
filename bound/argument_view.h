#pragma once

#include "bound/plan.h"

namespace taut::detail {

// Lays the region of an argument, which is its whole tensor, over the caller's view.
void lay_over(RegionData& region, const ArgumentView& view);

}  // namespace taut::detail
