#pragma once

#include "bound/plan.h"

namespace taut::detail {

// Whether the region is one run, in which the scan's axis is a plain interval. A box always is.
bool can_be_scanned(const RegionData& region, const Formula::Scan& scan);

// Extends such a region back to the element at which the scan starts.
void extend_to_start(RegionData& region, const Formula::Scan& scan, const Realization& realization);

}  // namespace taut::detail
