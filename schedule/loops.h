// What a stage's splits and fuses mean. Extents go down from the root axes to the leaves, and values go back up.
//
//   i in 0..100, split by 8     extents: i_outer 13, i_inner 8
//                               value:   i = i_outer * 8 + i_inner
//                               tail:    i_outer * 8 + i_inner < 100
#pragma once

#include <optional>
#include <vector>

#include "schedule/stage_data.h"
#include "te/expr/walk.h"

namespace taut::detail {

struct LoopMeaning {
  struct Tail {
    Expr condition;
    Axis axis;  // The one that was split or fused.
  };

  std::vector<Expr> extents;  // One per leaf.
  ExprMap values;             // Of each root axis, counted from 0, over the leaves' variables.
  std::vector<Tail> tails;    // An iteration counts where all of these hold.
};

// Interprets the stage's loops, given an extent for each root axis and a variable for each leaf.
LoopMeaning interpret_loops(const StageData& stage, ExprMap extents, const std::vector<Expr>& variables);

// The root axes that an axis was made from.
std::vector<Axis> roots_of(const StageData& stage, const Axis& axis);

// The position of the outermost loop that was made from a root axis.
size_t first_loop_of(const StageData& stage, const Axis& root);

// Whether an axis, be it a root, a leaf or between, belongs to the reduction.
bool reduces(const StageData& stage, const Axis& axis);

// Whether the reduction loops visit their points in the order of the definition.
bool keeps_reduction_order(const StageData& stage);

// Whether some split shifts its last tile, so that loops may visit an element twice.
bool shifts_tails(const StageData& stage);

// Removes the splits and fuses of the reduction loops, and returns them.
std::vector<Relation> take_reduction_relations(StageData& stage);

// The split or fuse that used up an axis, in words. Nothing, if none did.
std::optional<std::string> fate_of(const StageData& stage, const Axis& axis);

}  // namespace taut::detail
