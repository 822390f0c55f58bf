// A stage that is a launch of its own. Neighbouring threads should touch neighbouring memory, and there should be many:
//
//   a map, or a reduction of columns      a thread for each element, or for each 16 bytes of them
//   a reduction of rows, or into few      threads share the steps of each element, and blocks too if they are very many
//   a long scan                           a block for each line
//   a transpose                           tiles that turn round in shared memory
#include <bit>

#include "autoschedule/estimates.h"
#include "autoschedule/gpu/rules.h"
#include "runtime/limits.h"

namespace taut::detail {
namespace {

constexpr int64_t enough_threads = enough_blocks * usual_block_threads;

int64_t as_count(double estimate) { return static_cast<int64_t>(std::clamp(estimate, 1.0, 1e15)); }
int64_t power_of_two_within(int64_t wanted, int64_t most) {
  return static_cast<int64_t>(std::bit_floor<uint64_t>(std::clamp<int64_t>(wanted, 1, most)));
}

std::vector<Axis> loops_that(bool reduce, const GpuScheduler& scheduler, const Tensor& tensor) {
  std::vector<Axis> loops;
  for (const Leaf& leaf : scheduler.s->stage_of(tensor).leaves) {
    if (leaf.reduces == reduce) loops.push_back(leaf.axis);
  }
  return loops;
}

// Gives the spatial loops to blocks, each of which takes that many elements or vectors.
void spread_elements(const GpuScheduler& scheduler, const Tensor& tensor, int64_t per_block, int64_t lanes,
                     GpuScheduler::Layout layout) {
  const std::vector<Axis> spatial = loops_that(false, scheduler, tensor);
  if (!spatial.empty()) {
    Axis all = scheduler.fuse(tensor, spatial);
    if (lanes > 1) std::tie(all, layout.lanes) = scheduler.split(tensor, all, lanes);
    const auto [block, thread] = scheduler.split(tensor, all, per_block);
    layout.blocks = {block};
    layout.threads.insert(layout.threads.begin(), thread);
  }
  scheduler.arrange(tensor, layout);
}

void give_each_element_a_thread(const GpuScheduler& scheduler, const StagePlan& stage) {
  const int last = last_long_axis(stage.tensor);
  const int64_t elements =
      as_count(estimated_elements(stage.tensor) /
               static_cast<double>(stage.scan() ? estimate(stage.tensor.shape()[stage.scan()->axis]) : 1));
  const std::vector<Axis> steps = loops_that(true, scheduler, stage.tensor);
  std::vector<Axis> order = loops_that(false, scheduler, stage.tensor);
  order.insert(order.end(), steps.begin(), steps.end());
  if (stage.scan()) scheduler.s[stage.tensor].reorder(order, scheduler.where);

  // The lanes of a reduction must share its ranges, and so stay in one row.
  int64_t lanes = last < 0 || stage.scan() ? 1 : lanes_on_gpu(stage, stage.formula.axes[last]);
  const std::optional<int64_t> row = last < 0 ? 1 : stage.tensor.shape()[last].as_int();
  const bool has_fixed_ranges = std::ranges::all_of(stage.formula.ranges(), is_fixed_range);
  if (elements < lanes * enough_threads / 4 || (!row && stage.tensor.rank() > 1) || !has_fixed_ranges) lanes = 1;
  const int64_t threads = power_of_two_within(std::max(2 * elements - 1, warp_threads), usual_block_threads);
  spread_elements(scheduler, stage.tensor, threads, lanes, {.inner = steps});
}

// `lanes` neighbouring steps go to one thread, and then on to the next.
void share_steps(const GpuScheduler& scheduler, const Tensor& tensor, int64_t elements, int64_t steps, int64_t lanes) {
  const int64_t sharers = power_of_two_within(
      steps / lanes, elements * warp_threads >= enough_threads ? warp_threads : usual_block_threads);
  GpuScheduler::Layout layout{.inner = loops_that(true, scheduler, tensor)};
  if (lanes > 1) std::tie(layout.inner.back(), layout.lanes) = scheduler.split(tensor, layout.inner.back(), lanes);
  const auto [turn, thread] = scheduler.split(tensor, layout.inner.back(), sharers);
  layout.inner.back() = turn;
  layout.threads = {thread};
  spread_elements(scheduler, tensor, usual_block_threads / sharers, 1, layout);
}

bool reduce_across_threads(const GpuScheduler& scheduler, const StagePlan& stage) {
  const std::vector<ReduceRange>& ranges = stage.formula.ranges();
  if (!stage.reduces() || ranges.empty() || stage.formula.combiner().algebra != Algebra::commutative) return false;
  const int64_t elements = as_count(estimated_elements(stage.tensor));
  const auto is_constant = [](const ReduceRange& range) { return range.begin.as_int() && range.end.as_int(); };
  const bool may_fuse = std::ranges::all_of(ranges, is_constant);
  const int64_t steps = may_fuse ? as_count(stage.iterations()) / elements : estimate(ranges.back().extent());
  const bool runs_along_rows = is_dense_along(stage.reads, ranges.back().axis);
  if (steps < warp_threads || (!runs_along_rows && elements >= enough_threads / 16)) return false;
  if (ranges.size() > 1 && !std::ranges::all_of(ranges, is_fixed_range)) return false;

  const Tensor& tensor = stage.tensor;
  const bool has_long_rows = runs_along_rows && may_fuse && steps >= 4 * warp_threads;
  const int64_t lanes = has_long_rows ? lanes_on_gpu(stage, ranges.back().axis) : 1;
  if (may_fuse) scheduler.fuse(tensor, loops_that(true, scheduler, tensor));
  constexpr int64_t steps_of_a_part = 16'384;
  if (!may_fuse || elements >= enough_blocks || steps < 4 * steps_of_a_part) {
    share_steps(scheduler, tensor, elements, steps, lanes);
    return true;
  }
  const int64_t parts = (steps + steps_of_a_part - 1) / steps_of_a_part;
  const Axis part = scheduler.split(tensor, loops_that(true, scheduler, tensor)[0], steps_of_a_part).first;
  share_steps(scheduler, scheduler.s.rfactor(tensor, part, scheduler.where), 1, steps_of_a_part, lanes);
  share_steps(scheduler, tensor, elements, parts, 1);
  return true;
}

bool scan_across_threads(const GpuScheduler& scheduler, const StagePlan& stage) {
  if (!stage.scan() || stage.formula.combiner().algebra == Algebra::sequential) return false;
  const int64_t length = estimate(stage.tensor.shape()[stage.scan()->axis]);
  if (length < 8 * warp_threads || as_count(estimated_elements(stage.tensor)) / length >= enough_threads / 16) {
    return false;
  }
  const std::vector<Axis> lines = loops_that(false, scheduler, stage.tensor);
  const auto [thread, step] =
      scheduler.s[stage.tensor].split_parts(stage.formula.axes[stage.scan()->axis],
                                            power_of_two_within(length / 8, usual_block_threads), {}, scheduler.where);
  scheduler.arrange(stage.tensor, {.blocks = lines, .threads = {thread}, .inner = {step}});
  return true;
}

// Updates that may meet in an element stay in their order in one thread, unless they can be atomic.
void scatter_across_threads(const GpuScheduler& scheduler, const StagePlan& stage) {
  const Combiner& combiner = stage.formula.combiner();
  const bool may_be_atomic =
      combiner.algebra == Algebra::commutative && combiner.state.size() == 1 && byte_size(combiner.state[0]->type) >= 4;
  GpuScheduler::Layout layout;
  std::vector<int64_t> extents;
  for (size_t k = 0; k < stage.formula.ranges().size(); ++k) {
    const Leaf& leaf = stage.data->leaves[k];
    const bool is_shared = may_be_atomic || !leaf.reduces;
    (is_shared ? layout.blocks : layout.inner).push_back(leaf.axis);
    if (is_shared) extents.push_back(estimate(stage.formula.ranges()[k].extent()));
  }
  int64_t threads_left = usual_block_threads;
  for (size_t k = extents.size(); k-- > 0 && threads_left > 1;) {
    const int64_t threads = power_of_two_within((2 * extents[k]) - 1, threads_left);
    const auto [block, thread] = scheduler.split(stage.tensor, layout.blocks[k], threads);
    layout.blocks[k] = block;
    layout.threads.insert(layout.threads.begin(), thread);
    threads_left /= threads;
  }
  scheduler.arrange(stage.tensor, layout);
}

}  // namespace

bool schedule_transpose_on_gpu(GpuScheduler& scheduler, const StagePlan& root) {
  constexpr int64_t least_side = 16;
  const Tensor& tensor = root.tensor;
  const int along = last_long_axis(tensor);
  if (!root.is_map() || along < 1 || tensor->types.size() > 1 || root.data->computed_into) return false;
  const std::vector<Axis>& axes = root.formula.axes;
  const auto is_turned = [&](int across) {
    const auto lies_across = [&](const Expr& read) {
      return stride_of(read, axes[across]) == 1 && stride_of(read, axes[along]).value_or(0) >= least_side;
    };
    const auto suits = [&](const Expr& read) { return lies_across(read) || !uses(read, axes[across]); };
    return estimate(tensor.shape()[across]) >= least_side && std::ranges::any_of(root.reads, lies_across) &&
           std::ranges::all_of(root.reads, suits);
  };
  int across = along - 1;
  while (across >= 0 && !is_turned(across)) --across;
  if (across < 0 || estimate(tensor.shape()[along]) < least_side) return false;

  const bool is_large = estimated_elements(tensor) >= 4 * 64 * 64 * enough_blocks;
  const int64_t side = is_large ? 64 : 32, width = byte_size(tensor.dtype());
  const Tensor tile = scheduler.s.cache_write(tensor, "shared", scheduler.where);
  GpuScheduler::Layout layout{.blocks = scheduler.s[tensor].loops()};
  const auto [row_block, rows] = scheduler.split(tensor, layout.blocks[across], side);
  const auto [column_block, column] = scheduler.split(tensor, layout.blocks[along], side);
  const auto [turn, row] = scheduler.split(tensor, rows, usual_block_threads / side);
  layout.blocks[across] = row_block;
  layout.blocks[along] = column_block;
  layout.threads = {row, column};
  layout.unrolled = {turn};
  scheduler.arrange(tensor, layout);

  // With rows an odd number of banks apart, a column lies in all of them.
  const int64_t in_a_bank = std::max<int64_t>(4 / width, 1);
  scheduler.s[tile].compute_at(scheduler.s[tensor], layout.blocks.back(), scheduler.where).keep_box(scheduler.where);
  scheduler.s[tile].storage_align(tile.axis(across), 2 * in_a_bank, in_a_bank, scheduler.where);
  std::vector<Axis> order = scheduler.s[tile].loops();
  std::rotate(order.begin() + across, order.begin() + across + 1, order.end());
  scheduler.fill_together(tile, order, side * side, usual_block_threads, 1);
  return true;
}

void schedule_alone_on_gpu(GpuScheduler& scheduler, const StagePlan& stage) {
  if (stage.data->leaves.empty()) return;
  if (stage.formula.is<Formula::Scatter>()) return scatter_across_threads(scheduler, stage);
  if (reduce_across_threads(scheduler, stage) || scan_across_threads(scheduler, stage)) return;
  give_each_element_a_thread(scheduler, stage);
}

}  // namespace taut::detail
