// What one stage's loops must be like, to run on blocks and threads.
#pragma once

#include "schedule/stage_data.h"

namespace taut::detail {

void check_gpu_loops(const StageData& stage);

// Of a loop of a reduction or a scatter, whose iterations update the same elements.
void check_gpu_can_merge_updates(const StageData& stage, const Leaf& loop);

}  // namespace taut::detail
