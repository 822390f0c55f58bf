// The checks that need the finished schedule. A primitive makes those that one call can see, and leaves the rest to
// these, so that the order of the calls does not matter.
#pragma once

#include <vector>

#include "schedule/stage_data.h"

namespace taut::detail {

// Refuses a schedule that could change a result, or that has a directive which cannot be followed.
// `order` has its stages, producers first.
void check_legality(const ScheduleData& schedule, const std::vector<const StageData*>& order);

// Refuses the directive that gave a loop its kind.
[[noreturn]] void refuse_mark(const StageData& stage, const Leaf& loop, const std::string& cause,
                              const std::string& hint);

}  // namespace taut::detail
