// The loop levels at which a stage is computed.
//
// Most stages stay where the schedule puts them. Two kinds move outwards, because they would only repeat their work:
// a stage that does not depend on the loops around it, and a window inside the nest of another window. What such a
// stage reads must then be there in time, so its producers follow it.
#pragma once

#include <optional>
#include <vector>

#include "bound/plan.h"

namespace taut::detail {

// One place at which a stage is computed, and the readers that it serves there.
struct Site {
  LoopLevel level;
  std::vector<const Access*> accesses = {};
  bool feeds_extern = false;    // An extern stage takes it as an array, with no Access.
  bool follows_reader = false;  // It is not where the schedule puts it, because a reader has moved.
};

// One site in each nest that has the stage's loop, and more for readers that have moved out of those. A site at which
// nothing reads the stage is left out. `externs` are the levels of the extern stages that read it.
std::vector<Site> sites_of(const StageData& stage, const std::vector<const Access*>& accesses,
                           const std::vector<LoopLevel>& externs, const Plan& plan);

// Puts the sites that are at the same level together.
std::vector<Site> merge_sites(const std::vector<Site>& sites);

// The level of a placement among the loops around a level, if it is one of them.
std::optional<LoopLevel> level_around(LoopLevel level, const Placement& placement);

// The innermost level around this one whose loop the expressions use, or else root.
LoopLevel innermost_level_used(const std::vector<Expr>& exprs, LoopLevel level);

enum class Move : uint8_t {
  same_size,  // The stage and its producers hold what they would have held, but at another time.
  may_grow,
};

// Whether no limit on storage, of the stage or of a producer that might follow it, could refuse such a move.
bool may_move(const StageData& stage, Move move, const ScheduleData& schedule);

}  // namespace taut::detail
