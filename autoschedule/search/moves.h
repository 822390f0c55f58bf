// The moves of the search. Each changes the stage in focus at random, through the public primitives. None checks that
// its result is legal: bound inference does.
#pragma once

#include "autoschedule/search/variation.h"

namespace taut::detail {

// loop_moves.cc
void resize_tile(Variation& v);
void flip_tail(Variation& v);
void move_loop(Variation& v);
void block_loop(Variation& v);
void unroll_loop(Variation& v);
void widen_loop(Variation& v);
void share_loop(Variation& v);
void drop_call(Variation& v);
void group_steps(Variation& v);

// new_loops.cc
void redraw_loops(Variation& v);
void turn_lanes(Variation& v);
// For a stage that has no loops of its own. Plain ones are the usual rows and tiles.
struct LoopStyle {
  bool is_plain = false;
  std::optional<size_t> lanes_along = {};
};
void draw_loops(Variation& v, const LoopStyle& style);
// Draws new loops for those of some stages, which have moved, that have none or whose tiles no longer suit their
// regions.
void fit_loops(Variation& v, const std::vector<size_t>& moved);

// placement_moves.cc
void move_stage(Variation& v);
void take_in_producers(Variation& v);
void feed_tiles(Variation& v);
void slide_window(Variation& v);

// memory_moves.cc
void change_layout(Variation& v);
void change_prefetch(Variation& v);
void copy_operand(Variation& v);
void copy_result(Variation& v);
void interleave_operand(Variation& v, int64_t members);

// loop_choices.cc
inline constexpr int64_t most_unrolled_rows = 16;
inline bool is_plain(const Leaf& leaf) { return leaf.kind == LoopKind::serial && leaf.prefetches.empty(); }
// The position of a loop that runs more than once, and that a test of it and its extent picks.
size_t some_loop(Variation& v, const std::function<bool(const Leaf&, int64_t)>& test);
// The positions of the loops of a stage at which another could be computed.
std::vector<size_t> rolled_loops(const Variation& v, const StageData& stage);
size_t loops_outside_vector(const Variation& v);
// A marked loop cannot be split, and threads belong on the outside whatever goes there.
void with_threads_outside(Variation& v, const std::function<void()>& change);
void undo_loops(Variation& v);
// Up to `most`, and as a rule one that leaves no tail.
int64_t some_factor(Variation& v, int64_t extent, int64_t most);
std::pair<Axis, Axis> split_with_some_tail(Variation& v, const Leaf& leaf, int64_t extent, int64_t factor);

}  // namespace taut::detail
