#pragma once

#include <vector>

#include "schedule/stage_data.h"

namespace taut::detail {

// Refuses a finished schedule that could change a result, or that has a directive which cannot be followed.
// `order` has its stages, producers first.
void check_legality(const ScheduleData& schedule, const std::vector<const StageData*>& order);

}  // namespace taut::detail
