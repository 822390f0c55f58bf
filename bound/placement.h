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

// The innermost level around this one that is inside no loop which the expressions do not use. Loops that run once do
// not count.
LoopLevel outside_unused_loops(const std::vector<Expr>& exprs, LoopLevel level);

enum class Move : uint8_t {
  same_size,  // The stage and its producers hold what they would have held, but at another time.
  may_grow,
};

// A move must not get a schedule refused. infer_bound tries these in turn, until none does.
enum class Freedom : uint8_t {
  past_buffer_sizes,    // Stages with set_buffer_size may grow too, in the hope that they still fit.
  within_buffer_sizes,  // They may not.
  none,
};

// Whether no limit on storage, of the stage or of a producer that might follow it, stands against such a move.
bool may_move(const StageData& stage, Move move, Freedom freedom, const ScheduleData& schedule);

}  // namespace taut::detail
