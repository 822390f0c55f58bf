// Decides where one stage is computed, and what it holds there.
#pragma once

#include <functional>
#include <vector>

#include "bound/placement.h"
#include "bound/projection.h"

namespace taut::detail {

// What the walk over the stages knows of one of them when its turn comes.
struct RegionRequest {
  const StageData& stage;
  std::vector<Site> sites;
  // For a scatter whose indices cannot fail, its prepared formula. Without it, a scatter is computed whole.
  const Formula* scatter;
  bool is_taken_whole;  // By the caller, or by an extern stage.
  Freedom freedom;      // To be computed further out than its sites.
  // Whether the data that an expression reads is there by the time that the stage is computed at a level.
  std::function<bool(const Expr&, const LoopLevel&)> is_ready;
};

// The stage's realizations, with their regions laid out and no nests yet.
std::vector<Realization> choose_regions(const RegionRequest& request, const Plan& plan);

}  // namespace taut::detail
