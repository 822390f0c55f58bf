// What a sliding window changes for the stages that are computed inside it. None of it adds to their work.
#pragma once

#include "bound/plan.h"

namespace taut::detail {

// The outermost level at which a window around `level` is computed, inside `stored`. A window of its own that is
// computed at `level` slides only from there. None if there is no such window.
std::optional<LoopLevel> level_of_window_around(const LoopLevel& level, const LoopLevel& stored);

// Whether the region of an outer level takes no more work than that of an inner level does in all the loops between.
bool is_no_more_work(const Realization& outer, const Realization& inner);

// The conditions under which the run's readers, which may be windows, still read a point. For Run::window_guards.
std::vector<Expr> guards_from_reading_windows(const Run& run, const Realization& realization);

}  // namespace taut::detail
