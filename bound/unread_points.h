// Keeps a stage from computing the points of a run that nothing reads.
#pragma once

#include "bound/runs.h"

namespace taut::detail {

// Adds a guard to a run, if samples show that enough of the points that pass its other guards are not read.
void skip_unread_points(Run& run, const RunRequest& request);

}  // namespace taut::detail
