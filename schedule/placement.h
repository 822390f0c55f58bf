// Checks where each stage is computed and stored. A stage may be computed at any loop that is around all its reads:
//
//   for D.i:                 B is read inside (D.i, C.j) and inside (D.i, D.k). These have D.i in common, so B may be
//     for C.j: ... B(j)      computed at root or at D.i.
//     for D.k: ... B(k)
#pragma once

#include <unordered_map>
#include <vector>

#include "schedule/stage_data.h"

namespace taut::detail {

struct EnclosingLoop {
  const StageData* stage;
  const Leaf* leaf;

  bool operator==(const EnclosingLoop&) const = default;
};

// The loops around a point of the program, outermost first.
using LoopPath = std::vector<EnclosingLoop>;

// Where one stage reads another.
struct ReadSite {
  const StageData* reader;
  LoopPath path;
};

class PlacementChecker {
 public:
  explicit PlacementChecker(const ScheduleData& schedule) : schedule_(schedule) {}

  // Call it on consumers first: a stage's place gives the loops around its own reads.
  void check(const StageData& stage);

 private:
  const ScheduleData& schedule_;
  std::unordered_map<const StageData*, std::vector<ReadSite>> read_sites_;
};

}  // namespace taut::detail
