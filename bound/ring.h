#pragma once

#include "bound/plan.h"

namespace taut::detail {

// Gives the buffer of a stage that has a `ring_buffer` its copies. It must be called before the nests are built.
void add_ring(Realization& realization, bool is_taken_whole, const ScheduleData& schedule);

}  // namespace taut::detail
