#pragma once

#include <taut/kernel.h>

#include "schedule/stage_data.h"

namespace taut::detail {

// Refuses each directive, stage and option that is for another kind of device than the one in the options.
void check_device_can_run(const ScheduleData& schedule, const BuildOptions& options, Location where);

}  // namespace taut::detail
