// Turns a plan into directives. All go through the public primitives, so the trace has them.
#pragma once

#include <utility>
#include <vector>

#include "autoschedule/plan.h"
#include "autoschedule/precompute.h"

namespace taut::detail {

// In additions. Less than this takes about as long as waking a thread.
inline constexpr double least_parallel_work = 1 << 18;
// A parallel loop of this many iterations is preferred to a longer one further in.
inline constexpr int64_t enough_tasks = 8;

// A loop with an estimate of its extent, which a schedule does not keep.
struct SizedLoop {
  Axis axis;
  int64_t extent;
};
using SizedLoops = std::vector<SizedLoop>;

// The loops that a stage starts with.
SizedLoops own_loops(const Tensor& tensor);
SizedLoops reduction_loops(const StagePlan& stage);
// The axes of the loops, and then those inside them.
std::vector<Axis> axes_of(const SizedLoops& loops, const std::vector<Axis>& inner = {});

// What the rules share, and the moves that several of them make.
struct Scheduler {
  Schedule& s;
  const GraphPlan& plan;
  const Target& target;
  Location where;                        // The line that called auto_schedule, which all the directives quote.
  std::vector<Tensor> precomputed = {};  // They are all computed at the end, by one kernel.

  // Gives the outer loop and the inner one.
  std::pair<SizedLoop, Axis> split(const Tensor& tensor, const SizedLoop& loop, int64_t factor) const;
  // Unlike the primitive, it takes a single loop too.
  Axis fuse(const Tensor& tensor, const SizedLoops& loops) const;
  // Unrolls the innermost reduction loops, as far as they make no more than this many copies.
  void unroll_window(const StagePlan& stage, int64_t most_copies) const;
  // Cuts a map into square tiles, whose lanes run along one axis and whose unrolled rows run across it. Each row's
  // strided loads then lie beside the next row's, and become whole vectors and shuffles. Gives the loops around them.
  SizedLoops transpose_in_tiles(const Tensor& tensor, int across, int along, int64_t lanes) const;
};

// Gives a stage these loops, and returns those that threads may share.
SizedLoops schedule_as(const Scheduler& scheduler, const StagePlan& stage, const Nesting& nesting);

// Each schedules a root stage with all that is attached to it, and gives the loops that threads may share.
SizedLoops schedule_in_rows(const Scheduler& scheduler, const StagePlan& root);
SizedLoops schedule_in_steps(const Scheduler& scheduler, const StagePlan& root, const StagePlan& inner);
SizedLoops schedule_in_bands(const Scheduler& scheduler, const StagePlan& root);
SizedLoops schedule_in_tiles(Scheduler& scheduler, const StagePlan& root);

// For a root stage that has its loops, of which threads may share these.
void schedule_prefetches(const Scheduler& scheduler, const StagePlan& root, const SizedLoops& outer);

// All of auto_schedule. It may leave the schedule half changed if it throws.
void schedule_free_stages(Schedule& s, const Target& target, Precomputation& ahead, Location where);

}  // namespace taut::detail
