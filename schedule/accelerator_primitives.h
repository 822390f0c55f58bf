#pragma once

#include "schedule/stage_data.h"

namespace taut::detail {

// Judges a stage's `tensorize`, `copy_with` and `ring_buffer` against the other directives of the finished schedule.
void check_accelerator_directives(const ScheduleData& schedule, const StageData& stage);

// These quote the directive and its line.
[[noreturn]] void refuse_tensorize(const StageData& stage, const std::string& cause, const std::string& hint,
                                   const std::string& state = {});
[[noreturn]] void refuse_engine(const StageData& stage, const std::string& cause, const std::string& hint);
[[noreturn]] void refuse_ring(const StageData& stage, const std::string& cause, const std::string& hint);

}  // namespace taut::detail
