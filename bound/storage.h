// Gives each point of a region its place in the buffer.
#pragma once

#include <vector>

#include "bound/plan.h"

namespace taut::detail {

// Sets a region's extents, strides, elements and offsets. `stored` has the dims that the buffer holds for each run:
// the run's own, but for a sliding window. A dim with a null origin is folded: it wraps round at its size.
void lay_out(RegionData& region, const std::vector<std::vector<Dim>>& stored, const StageData& stage);

}  // namespace taut::detail
