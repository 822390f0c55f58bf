// Gives the directives that make a Nesting, to every stage that is not a contraction or its epilogue.
//
//   {j, step 32}  {k, step 1}  {j, step 1, 32 vectorized}     becomes     split(j, 32); reorder(j_outer, k, j_inner);
//                                                                         vectorize(j_inner)
#include <ranges>

#include "autoschedule/cost_model.h"
#include "autoschedule/estimates.h"
#include "autoschedule/long_sums.h"
#include "autoschedule/scheduler.h"

namespace taut::detail {
namespace {

// One long row is cut into pieces of this many vectors, for threads to share.
constexpr int64_t vectors_per_task = 256;
// Rows that do not start at a cache line cannot stream the lines at the ends of a block, and so get longer ones.
constexpr int64_t block_columns = 128, skewed_block_columns = 512;

class NestingWriter {
 public:
  NestingWriter(const Scheduler& scheduler, const StagePlan& stage, const Nesting& nesting)
      : scheduler_(scheduler),
        stage_(stage),
        work_(scheduler.plan.ranking_of(stage).work),
        nesting_(nesting),
        levels_(nesting.levels),
        made_(levels_.size()),
        outer_(nesting.outer_levels(work_)) {}

  // Gives the loops that threads may share.
  SizedLoops run() {
    const SizedLoops steps = nest_reduction();
    SumLoops around{.tasks = nesting_.tasks(work_)};
    for (const Level& level : levels_) {
      if (level.axis >= work_.rank && level.kind == LoopKind::unrolled && !is_window(level)) {
        around.terms *= level.count;
      }
    }
    for (const SumLevel& sum : sum_in_blocks(scheduler_, stage_, steps, around) | std::views::reverse) nest_own(sum);

    SizedLoops outer(made_.begin(), made_.begin() + outer_);
    if (!stage_.host && outer_ > 0 && nesting_.lanes() && levels_[outer_ - 1].axis == nesting_.lanes()->axis &&
        outer.back().extent >= enough_tasks * vectors_per_task) {
      outer.back() = scheduler_.split(stage_.tensor, outer.back(), vectors_per_task).first;
    }
    return outer;
  }

 private:
  // Whether it unrolls a whole reduction axis, which then needs no split.
  bool is_window(const Level& level) const {
    const WorkAxis& axis = work_.axes[level.axis];
    return level.axis >= work_.rank && level.kind == LoopKind::unrolled && axis.is_constant &&
           level.count == axis.extent;
  }

  // Cuts the loops over some axes, the first of which has this number, into their levels. Gives each one's outermost.
  SizedLoops cut(const Tensor& tensor, const SizedLoops& loops, int first) {
    SizedLoops outermost;
    for (int d = 0; d < std::ssize(loops); ++d) {
      std::vector<size_t> own;  // Finest first.
      for (size_t k = levels_.size(); k-- > 0;) {
        if (levels_[k].axis == first + d) own.push_back(k);
      }
      if (own.empty()) continue;
      std::ranges::stable_sort(own, {}, [&](size_t k) { return levels_[k].step; });
      SizedLoop rest = loops[d];
      if (nesting_.fused > 0 && nesting_.lanes()->axis == first + d) {
        const SizedLoops parts(loops.begin() + d - nesting_.fused, loops.begin() + d + 1);
        rest = {scheduler_.fuse(tensor, parts), 1};
        for (const SizedLoop& part : parts) rest.extent *= part.extent;
      }
      if (is_window(levels_[own[0]])) own.resize(1);
      for (const size_t k : own) {
        made_[k] = rest;
        if (k != own.back()) {
          made_[k].extent = levels_[k].count;
          std::tie(rest, made_[k].axis) = scheduler_.split(tensor, rest, levels_[k].count);
        }
        if (levels_[k].kind == LoopKind::unrolled) scheduler_.s[tensor].unroll(made_[k].axis, scheduler_.where);
        if (levels_[k].kind == LoopKind::vectorized) scheduler_.s[tensor].vectorize(made_[k].axis, scheduler_.where);
      }
      outermost.push_back(rest);
    }
    return outermost;
  }

  void reorder(const Tensor& tensor, const std::vector<Axis>& order) const {
    std::vector<Axis> present = scheduler_.s[tensor].loops();
    std::erase_if(present, [&](const Axis& axis) { return !contains(order, axis); });
    if (!same(present, order)) scheduler_.s[tensor].reorder(order, scheduler_.where);
  }

  // Gives the loops that feed one total.
  SizedLoops nest_reduction() {
    const int rank = stage_.tensor.rank();
    SizedLoops steps = cut(stage_.tensor, reduction_loops(stage_), rank);
    std::vector<Axis> order;
    for (size_t k = 0; k < levels_.size(); ++k) {
      if (levels_[k].axis >= rank && made_[k].axis.defined()) order.push_back(made_[k].axis);
    }
    reorder(stage_.tensor, order);
    return steps;
  }

  // A sum in blocks is several stages. Each gets the same own loops, round whatever part of the reduction it has.
  void nest_own(const SumLevel& sum) {
    cut(sum.tensor, sum.own, 0);
    std::vector<Axis> order;
    for (size_t k = 0; k < levels_.size(); ++k) {
      if (levels_[k].axis < stage_.tensor.rank()) order.push_back(made_[k].axis);
    }
    order.insert(order.begin() + outer_, sum.reduced.begin(), sum.reduced.end());
    const StageData& data = scheduler_.s->stage_of(sum.tensor);
    std::ranges::stable_sort(order, {}, [&](const Axis& axis) {
      const LoopKind kind = data.leaves[data.position_of(axis).value_or(0)].kind;
      return std::pair(kind == LoopKind::vectorized, kind == LoopKind::unrolled);
    });
    reorder(sum.tensor, order);
  }

  const Scheduler& scheduler_;
  const StagePlan& stage_;
  const Workload& work_;
  const Nesting& nesting_;
  const std::vector<Level>& levels_;
  SizedLoops made_;  // By level.
  int64_t outer_;
};

// For a map that reads far apart along its last axis: another long axis, along which it reads densely.
std::optional<int> transposed_axis(const Workload& work, int last, int64_t least_extent) {
  if (last < 1 || work.axes[last].extent < least_extent) return {};
  for (const Stream& stream : work.streams) {
    for (int d = last - 1; d >= 0 && std::abs(stream.along[last].distance) > 1; --d) {
      if (work.axes[d].extent >= least_extent && stream.along[d] == Motion{1}) return d;
    }
  }
  return {};
}

// Vectors that are narrower than a cache line cannot be streamed from square tiles. So a block is transposed in the
// cache, and then written out in whole lines.
SizedLoops transpose_through_blocks(const Scheduler& scheduler, const Tensor& tensor, int across, int64_t lanes) {
  const int last = last_long_axis(tensor);
  const Location where = scheduler.where;
  const Stage stage = scheduler.s[tensor];
  const int64_t line = scheduler.target.caches.line_bytes / byte_size(tensor.dtype());
  const Tensor block = scheduler.s.cache_write(tensor, "block", where);
  SizedLoops loops = own_loops(tensor);
  const auto [step, row] = scheduler.split(tensor, loops[across], line);
  const auto [strip, column] =
      scheduler.split(tensor, loops[last], loops[last].extent % line == 0 ? block_columns : skewed_block_columns);
  const auto [lines, lane] = stage.split(column, line, {}, where);
  loops.erase(loops.begin() + last);
  loops.erase(loops.begin() + across);
  loops.insert(loops.end(), {strip, step});
  stage.reorder(axes_of(loops, {row, lines, lane}), where).vectorize(lane, where);
  scheduler.s[block].compute_at(stage, step.axis, where).storage_align(block.axis(across), 2 * line, line, where);
  scheduler.transpose_in_tiles(block, across, last, lanes);
  return loops;
}

}  // namespace

SizedLoops schedule_as(const Scheduler& scheduler, const StagePlan& stage, const Nesting& nesting) {
  return NestingWriter(scheduler, stage, nesting).run();
}

SizedLoops schedule_in_rows(const Scheduler& scheduler, const StagePlan& root) {
  if (!root.attached.empty() && root.attached[0]->place == StagePlan::Place::in_steps) {
    return schedule_in_steps(scheduler, root, *root.attached[0]);
  }
  const Target& target = scheduler.target;
  if (target.vector_bytes < target.caches.line_bytes && root.is_map() && is_far_output(root) && root.attached.empty() &&
      root.tensor->types.size() == 1) {
    const Workload& work = scheduler.plan.ranking_of(root).work;
    const int last = last_long_axis(root.tensor);
    const int64_t lanes = work.lanes_along(last, target.vector_bytes);
    if (const std::optional<int> across = transposed_axis(work, last, lanes)) {
      return transpose_through_blocks(scheduler, root.tensor, *across, lanes);
    }
  }
  const Schedule& s = scheduler.s;
  int kept = 0;
  for (const StagePlan* producer : std::views::reverse(root.attached)) {
    s[producer->tensor].compute_at(s[root.tensor], root.tensor.axis(producer->depth - 1), scheduler.where);
    schedule_as(scheduler, *producer, scheduler.plan.ranking_of(*producer).best(producer->depth));
    kept = std::max(kept, producer->depth);
  }
  SizedLoops outer = schedule_as(scheduler, root, scheduler.plan.ranking_of(root).best(kept));
  if (kept > 0) outer.resize(kept);  // Threads further in would leave the attached stages to one of them.
  return outer;
}

}  // namespace taut::detail
