// The automatic schedule for a GPU. A GraphPlan says what is inlined and what is precomputed, as for a CPU. Each other
// stage becomes one launch, unless a rule computes it inside the blocks of its reader.
#pragma once

#include <unordered_set>

#include "autoschedule/plan.h"
#include "autoschedule/precompute.h"

namespace taut::detail {

void schedule_for_gpu(Schedule& s, const Target& target, Precomputation& ahead, Location where);

inline constexpr int64_t usual_block_threads = 256;
// About as many blocks as keep a large GPU busy.
inline constexpr int64_t enough_blocks = 128;

// What the rules share, and the moves that several of them make.
struct GpuScheduler {
  Schedule& s;
  const GraphPlan& plan;
  Location where;
  std::unordered_set<const StagePlan*> done = {};

  // Whether a rule may still give it a place and loops.
  bool may_attach(const StagePlan& stage) const;

  std::pair<Axis, Axis> split(const Tensor& tensor, const Axis& loop, int64_t factor) const {
    return s[tensor].split(loop, factor, {}, where);
  }
  // Unlike the primitive, it takes a single loop too.
  Axis fuse(const Tensor& tensor, const std::vector<Axis>& loops) const;
  // Puts the loops in this order, and gives each group its kind. The last may be null.
  struct Layout {
    std::vector<Axis> blocks = {}, serial = {}, threads = {}, inner = {}, unrolled = {};
    Axis lanes = {};
  };
  void arrange(const Tensor& tensor, const Layout& layout) const;
  // Has the threads of a block fill a stage of about that many elements together. Neighbours run along the last axis
  // of `order`, and each takes `lanes` elements at a time.
  void fill_together(const Tensor& tensor, const std::vector<Axis>& order, int64_t elements, int64_t threads,
                     int64_t lanes) const;
};

// Each of these schedules a stage with what it attaches to it, or does nothing and says so.
bool schedule_product_on_gpu(GpuScheduler& scheduler, const StagePlan& root);
bool schedule_rows_on_gpu(GpuScheduler& scheduler, const StagePlan& root);
bool schedule_transpose_on_gpu(GpuScheduler& scheduler, const StagePlan& root);
// This suits any stage that has loops.
void schedule_alone_on_gpu(GpuScheduler& scheduler, const StagePlan& stage);

// How many neighbouring elements a thread should take, so that its widest access has 16 bytes.
int64_t lanes_on_gpu(const StagePlan& stage, const Axis& along);

}  // namespace taut::detail
