#pragma once

#include <optional>

#include "runtime/refuse.h"
#include "schedule/stage_data.h"

namespace taut::detail {

// Why `rfactor` would refuse one of a stage's present loops. Nothing if it would not.
std::optional<Refusal> objection_to_rfactor(const StageData& stage, const Axis& loop);

}  // namespace taut::detail
