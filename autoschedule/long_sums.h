// Takes a long f32 sum in blocks. One running total would come to be so large that the next terms round away: it stops
// at 2^24 if they are all 1. Each block starts from 0, so every addition is of numbers of like size.
//
//   for k in 0..n:                  for block in 0..ceil(n / 512):
//     S += A(k)         becomes       for k in 0..512: S.partial += A(block * 512 + k)
//                                     S += S.partial
//
// If there are many blocks, their totals are taken in blocks too. Each level is an `rfactor` and a `compute_at`.
#pragma once

#include <vector>

#include "autoschedule/scheduler.h"

namespace taut::detail {

// One of the stages that a sum is shared among.
struct SumLevel {
  Tensor tensor;
  SizedLoops own;             // Its loops over the axes of the whole sum. A partial sum has the block's before them.
  std::vector<Axis> reduced;  // Its reduction loops.
};

// What the stage's other loops make of the steps of its sum.
struct SumLoops {
  int64_t tasks = enough_tasks;  // For threads to share.
  int64_t terms = 1;             // That each step adds to a total.
};

// Whether the stage adds up f32 values in any order, and one of its totals may take in more than some thousands.
// `steps` are the loops that feed one total: the reduction loops, less any lanes.
bool is_long_sum(const StagePlan& stage, const SizedLoops& steps, int64_t terms = 1);

// The same for a contraction, before it has its tile.
bool is_long_contraction(const StagePlan& stage);

// Gives the stage itself and then, if it is a long sum, its partial sums, each of which is computed inside the one
// before. If its own loops will make too few tasks, any commutative reduction gets blocks for threads to share. Those
// loops must still be as they started.
std::vector<SumLevel> sum_in_blocks(const Scheduler& scheduler, const StagePlan& stage, const SizedLoops& steps,
                                    const SumLoops& around = {});

}  // namespace taut::detail
