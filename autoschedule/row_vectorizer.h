// The loops of every stage that is not a contraction or its epilogue. lanes.h says which way its vectors run.
#pragma once

#include "autoschedule/estimates.h"
#include "autoschedule/lanes.h"
#include "autoschedule/scheduler.h"

namespace taut::detail {

// A reduction keeps this many vectors of states, so that no addition waits for the one before.
inline constexpr int64_t accumulators = 4;
// The taps that are unrolled around one vector: a 3 x 3 window.
inline constexpr int64_t largest_window = 9;
// One long row is cut into pieces of this many vectors, for threads to share.
inline constexpr int64_t vectors_per_task = 256;

// Vectorizes one stage. Each rule gives the loops that threads may share.
class RowVectorizer {
 public:
  // The stage's first `kept` loops stay as they are, because stages are attached inside them or it shares them.
  RowVectorizer(const Scheduler& scheduler, const StagePlan& stage, int kept)
      : scheduler_(scheduler),
        stage_(stage),
        tensor_(stage.tensor),
        where_(scheduler.where),
        kept_(kept),
        lanes_(lanes_of(stage, scheduler.target)),
        last_(last_long_axis(stage.tensor)) {}

  SizedLoops run() const;

 private:
  Stage handle() const { return scheduler_.s[tensor_]; }

  // In rows.cc.
  bool has_constant_loops() const;
  SizedLoop take_vector_loop(SizedLoops& loops, size_t first) const;
  SizedLoops as_scan(int axis) const;
  SizedLoops transpose_through_blocks(int across) const;
  SizedLoops in_periods(const std::vector<int64_t>& periods) const;
  SizedLoops along_own_axis() const;
  SizedLoop map_in_vectors(const SizedLoop& row, SizedLoops& around) const;

  // In reductions.cc.
  SizedLoops without_vectors() const;
  int64_t period_of_reduction() const;
  SizedLoops reduction_in_periods(int64_t period) const;
  SizedLoops along_reduction_axis() const;
  bool sweeps_wide_rows() const;
  SizedLoops in_sweeps() const;
  SizedLoop long_sum_in_vectors() const;
  bool slides_along(const SizedLoop& loop) const;
  SizedLoop windows_in_tiles(const SizedLoop& row, SizedLoop& sliding) const;
  SizedLoop reduction_in_vectors(const Tensor& tensor, const SizedLoop& row, std::vector<Axis> reduced) const;

  const Scheduler& scheduler_;
  const StagePlan& stage_;
  const Tensor& tensor_;
  Location where_;
  int kept_;
  int64_t lanes_;
  int last_;  // Its last long axis.
};

// A reduction, with the one that is computed inside each of its steps.
SizedLoops schedule_in_steps(const Scheduler& scheduler, const StagePlan& root, const StagePlan& inner);

}  // namespace taut::detail
