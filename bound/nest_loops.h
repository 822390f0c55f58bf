// The first half of building a nest: its loops and its guards, before anything is simplified.
#pragma once

#include <vector>

#include "bound/plan.h"

namespace taut::detail {

struct NestLoops {
  std::vector<Loop> loops = {};    // Outermost first.
  std::vector<Guard> guards = {};  // Outermost first.
  ExprMap coordinates = {};        // Each coordinate of the run, over the loops. A scatter's updates have none.
  ExprMap axes = {};               // Each axis and reduction axis of the formula, over the loops.
};

// The loops of `stage`, with the extents that make them compute `formula` at the points of `run`.
NestLoops make_loops(const StageData& stage, const Formula& formula, const Run& run);

}  // namespace taut::detail
