// What bound inference says that a schedule will cost, long before it could be timed.
#pragma once

#include <taut/target.h>

#include <unordered_map>
#include <vector>

#include "schedule/stage_data.h"

namespace taut::detail {

struct StageWork {
  double operations = 0;         // A whole vector counts as one.
  std::vector<int64_t> extents;  // Of its region.
};

struct Effort {
  std::unordered_map<size_t, StageWork> stages = {};  // By number. An inlined stage has none.
  double operations = 0;
  double code = 0;  // The operations that are written out, after unrolling.
  double bytes = 0;
};

// It refuses an illegal schedule. Loops whose extents come from data count for nothing.
Effort effort_of(const Schedule& schedule, const ExprMap& sizes, const Target& target);

// Whether it recomputes, unrolls or stores so much more than the best that nothing could make up for that.
bool cannot_win(const Effort& candidate, const Effort& best);

}  // namespace taut::detail
