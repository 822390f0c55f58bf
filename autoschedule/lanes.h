// Which axis of a stage the lanes of its vectors should run along. The aim is that they read neighbouring elements.
//
//   B(i, j) = A(i, j) + 1           along j, its last axis
//   B(j) = sum of A(k, j) over k    along j, with the reduction loop outside the lanes
//   B(i) = sum of A(i, k) over k    along k, with a state in each lane
//   B(i, j) = A(j, i)               along j, in square tiles whose rows run along i
#pragma once

#include <taut/target.h>

#include <optional>

#include "autoschedule/plan.h"

namespace taut::detail {

// The elements in one vector of the stage's values, or of the widest type that its lanes read.
int64_t lanes_of(const StagePlan& stage, const Target& target);

// Whether the lanes of a reduction had better run along its last reduction axis than along its own last axis.
bool reduces_in_lanes(const StagePlan& stage, const Target& target);

// For a map that reads with a stride along its last axis: another axis, along which it reads densely.
std::optional<int> transposed_axis(const StagePlan& stage, const Target& target);

}  // namespace taut::detail
