#include "autoschedule/gpu/rules.h"

#include <ranges>

#include "autoschedule/estimates.h"
#include "runtime/layout.h"

namespace taut::detail {

bool GpuScheduler::may_attach(const StagePlan& stage) const {
  return stage.is_free && !stage.is_pinned && stage.place == StagePlan::Place::root && !done.contains(&stage);
}

Axis GpuScheduler::fuse(const Tensor& tensor, const std::vector<Axis>& loops) const {
  return loops.size() == 1 ? loops[0] : s[tensor].fuse(loops, where);
}

void GpuScheduler::arrange(const Tensor& tensor, const Layout& layout) const {
  const Stage stage = s[tensor];
  std::vector<Axis> order;
  for (const auto* group : {&layout.blocks, &layout.serial, &layout.threads, &layout.inner, &layout.unrolled}) {
    order.insert(order.end(), group->begin(), group->end());
  }
  if (layout.lanes.defined()) order.push_back(layout.lanes);
  if (!same(order, stage.loops())) stage.reorder(order, where);
  for (const Axis& loop : layout.blocks) stage.gpu_blocks(loop, where);
  for (const Axis& loop : layout.threads) stage.gpu_threads(loop, where);
  for (const Axis& loop : layout.unrolled) stage.unroll(loop, where);
  if (layout.lanes.defined()) stage.vectorize(layout.lanes, where);
}

// The outermost loop runs once if the estimate is right. It leaves the others constant extents whatever the sizes are.
void GpuScheduler::fill_together(const Tensor& tensor, const std::vector<Axis>& order, int64_t elements,
                                 int64_t threads, int64_t lanes) const {
  constexpr int64_t most_turns = 16;
  if (!same(order, s[tensor].loops())) s[tensor].reorder(order, where);
  std::vector<Axis> vectors = order;
  Axis lane;
  if (lanes > 1) std::tie(vectors.back(), lane) = split(tensor, order.back(), lanes);
  const int64_t turns = std::min((elements + (threads * lanes) - 1) / (threads * lanes), most_turns);
  const auto [rest, part] = split(tensor, fuse(tensor, vectors), std::max<int64_t>(turns, 1) * threads);
  const auto [turn, thread] = split(tensor, part, threads);
  arrange(tensor, {.threads = {thread}, .inner = {rest}, .unrolled = {turn}, .lanes = lane});
}

int64_t lanes_on_gpu(const StagePlan& stage, const Axis& along) {
  constexpr size_t largest_body = 200;
  if (stage.nodes > largest_body) return 1;
  int64_t widest = contains(stage.formula.axes, along) ? byte_size(stage.tensor.dtype()) : 2;
  for (const Expr& read : stage.reads) {
    if (!uses(read, along)) continue;
    if (stride_of(read, along).value_or(1) != 1) return 1;
    widest = std::max<int64_t>(widest, byte_size(read->type));
  }
  return widest_access_bytes / widest;
}

// Constants are precomputed first, by the CPU, so that the stages which lead only to them get no loops for a GPU.
void schedule_for_gpu(Schedule& s, const Target& target, Precomputation& ahead, Location where) {
  const GraphPlan plan(*s.shared(), target);
  std::vector<Tensor> precomputed;
  for (const StagePlan& stage : plan.stages) {
    if (stage.is_free && stage.place == StagePlan::Place::inlined) s[stage.tensor].compute_inline(where);
    if (stage.place == StagePlan::Place::precomputed) precomputed.push_back(stage.tensor);
  }
  if (!precomputed.empty()) precompute_stages(s, precomputed, ahead, where);

  GpuScheduler scheduler{s, plan, where};
  const std::vector<const StageData*> needed = s->in_order();
  for (const StageData* data : std::views::reverse(needed)) {
    const StagePlan& stage = plan.of(data->tensor());
    const bool is_root = stage.is_free && stage.place == StagePlan::Place::root;
    if (!(is_root || stage.is_free_scatter) || !scheduler.done.insert(&stage).second) continue;
    if (is_root && (schedule_product_on_gpu(scheduler, stage) || schedule_rows_on_gpu(scheduler, stage) ||
                    schedule_transpose_on_gpu(scheduler, stage))) {
      continue;
    }
    schedule_alone_on_gpu(scheduler, stage);
  }
}

}  // namespace taut::detail
