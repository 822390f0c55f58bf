// What a schedule knows of recurrences. te/tensor/recur.cc shows the stages that make one up.
#pragma once

#include <vector>

#include "schedule/stage_data.h"

namespace taut::detail {

// For a new schedule. Marks the stages that are computed straight into a state, inlines the states that the bodies
// read, and refuses an output that has a value only inside a round.
void prepare_recurrences(ScheduleData& schedule, Location where);

// For each stage that has a new value in each round of some recurrence, the innermost such. `order` is producers first.
std::unordered_map<const StageData*, const StageData*> recurrences_around(const ScheduleData& schedule,
                                                                          const std::vector<const StageData*>& order);

// To such a stage, root is the start of each round. This spells that out, in a schedule that is finished.
void place_in_rounds(ScheduleData& schedule, const std::vector<const StageData*>& order);

}  // namespace taut::detail
