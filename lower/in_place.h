// Outputs that lie in the memory of an input.
#pragma once

#include "lower/signature.h"

namespace taut::detail {

// Before bound inference: puts each such input into its output's buffer, and notes in the output's view which elements
// are there already. Refuses a pair that cannot share an array.
void share_buffers(const ScheduleData& schedule, const std::vector<InPlace>& updates, Arguments& arguments,
                   Location where);

// After it: refuses, with the read that is in the way, unless each read of the input is sure to find its old element.
void check_in_place(const Plan& plan, const InPlace& update, Location where);

}  // namespace taut::detail
