// The rules for reductions that are not contractions.
#include <bit>

#include "autoschedule/long_sums.h"
#include "autoschedule/periods.h"
#include "autoschedule/row_vectorizer.h"

namespace taut::detail {
namespace {

constexpr int64_t largest_inner_window = 32;  // One group of quantized weights.
constexpr int64_t longest_row_of_taps = 7, least_windows = 4;
constexpr int64_t sweep_rows = 64, most_sweeps = 4096;

}  // namespace

SizedLoops RowVectorizer::without_vectors() const {
  sum_in_blocks(scheduler_, stage_, reduction_loops(stage_));
  return own_loops(tensor_);
}

// The length of a cycle along its one reduction axis, as where two weights share a byte, or else 1.
int64_t RowVectorizer::period_of_reduction() const {
  const std::vector<ReduceRange>& ranges = stage_.formula.ranges();
  if (ranges.size() != 1 || ranges[0].begin.as_int() != 0 || stage_.nodes > largest_unrolled_body) return 1;
  const int64_t extent = estimate(ranges[0].end);
  const int64_t period = period_along(stage_, ranges[0].axis, ranges[0].end, true);
  return period < extent && !is_long_sum(stage_, {{ranges[0].axis, extent / (accumulators * lanes_)}}) ? period : 1;
}

// for i: for k_outer: unrolled for phase: vectorized for lane
SizedLoops RowVectorizer::reduction_in_periods(int64_t period) const {
  const auto [cycles, phase] = scheduler_.split(tensor_, reduction_loops(stage_)[0], period);
  const Axis lane = scheduler_.split(tensor_, cycles, accumulators * lanes_).second;
  handle().reorder({phase, lane}, where_).unroll(phase, where_).vectorize(lane, where_);
  return own_loops(tensor_);
}

// for i: for k_outer: vectorized for k_inner: B(i) += A(i, k)
SizedLoops RowVectorizer::along_reduction_axis() const {
  SizedLoops reduced = reduction_loops(stage_);
  if (const int64_t period = period_of_reduction(); period > 1) return reduction_in_periods(period);
  const SizedLoop loop = take_vector_loop(reduced, 0);
  // The states must be merged at the end, so each vector of them should get at least four steps.
  const auto all_vectors = static_cast<int64_t>(std::min(stage_.iterations(tensor_.rank()), 1e9)) / lanes_;
  const int64_t vectors =
      std::bit_floor<uint64_t>(std::clamp<int64_t>(std::min(all_vectors / 4, loop.extent / lanes_), 1, accumulators));
  const auto [step, lane] = scheduler_.split(tensor_, loop, vectors * lanes_);
  handle().vectorize(lane, where_);
  reduced.push_back(step);
  sum_in_blocks(scheduler_, stage_, reduced);
  return own_loops(tensor_);
}

// Whether it goes once through a large matrix, whose rows are longer than a strip of accumulators.
bool RowVectorizer::sweeps_wide_rows() const {
  if (stage_.host || stage_.is_in_blocks || kept_ > 0 || stage_.formula.ranges().size() != 1 ||
      stage_.formula.values().size() != 1 || stage_.formula.combiner().algebra != Algebra::commutative ||
      !has_constant_loops()) {
    return false;
  }
  const int64_t rows = reduction_loops(stage_)[0].extent;
  const auto is_swept = [&](const Expr& read) {
    const double elements = estimated_elements(tensor_of(read));
    return elements >= stage_.iterations() &&
           elements * byte_size(read->type) > static_cast<double>(scheduler_.target.caches.l2_bytes) / 2;
  };
  return rows >= sweep_rows && rows <= sweep_rows * most_sweeps &&
         own_loops(tensor_)[last_].extent > 2 * accumulators * lanes_ &&
         is_dense_along(stage_.reads, tensor_.axis(last_)) && std::ranges::any_of(stage_.reads, is_swept);
}

// Memory is read in its own order, and the states are kept in the cache:
//
//   for block: for k in block: for j_outer: vectorized for j_inner: partial(block, j) += A(k, j)
SizedLoops RowVectorizer::in_sweeps() const {
  const SizedLoop rows = reduction_loops(stage_)[0];
  const SizedLoop blocks = scheduler_.split(tensor_, rows, sweep_rows).first;
  const Tensor partial = scheduler_.s.rfactor(tensor_, blocks.axis, where_);
  const Stage sweeps = scheduler_.s[partial];
  const auto [pieces, piece] = scheduler_.split(partial, own_loops(partial)[last_ + 1], vectors_per_task * lanes_);
  const auto [vectors, lane] = sweeps.split(piece, accumulators * lanes_, {}, where_);
  sweeps.reorder({sweeps.reduce_axis(0), vectors, lane}, where_).vectorize(lane, where_);
  if (stage_.iterations() >= least_parallel_work) {
    sweeps.parallel(blocks.extent >= pieces.extent ? partial.axis(0) : pieces.axis, where_);
  }
  reduction_in_vectors(tensor_, own_loops(tensor_)[last_], {handle().reduce_axis(0)});
  return {};
}

// Every level of the sum has the same vectors.
SizedLoop RowVectorizer::long_sum_in_vectors() const {
  scheduler_.unroll_window(stage_, largest_window);
  SizedLoops vectors;
  for (const SumLevel& level : sum_in_blocks(scheduler_, stage_, reduction_loops(stage_))) {
    vectors.push_back(reduction_in_vectors(level.tensor, level.own[last_], level.reduced));
  }
  return vectors.front();
}

// Whether a weighted window moves along that loop, as in a depthwise convolution with its channels last.
bool RowVectorizer::slides_along(const SizedLoop& loop) const {
  const auto moves = [&](const Expr& read) { return uses(read, loop.axis); };
  const auto moves_with_taps = [&](const Expr& read) {
    return std::ranges::any_of(indices_of(read), [&](const Expr& index) {
      return uses(index, loop.axis) && index->variables.size() > 1 && !index->has_data;
    });
  };
  return loop.extent >= least_windows && stage_.nodes <= largest_unrolled_body && sums_products(stage_) &&
         !std::ranges::all_of(stage_.reads, moves) && std::ranges::any_of(stage_.reads, moves_with_taps);
}

// Neighbouring windows share their weights, and with one row of taps unrolled, most of their other loads too.
SizedLoop RowVectorizer::windows_in_tiles(const SizedLoop& row, SizedLoop& sliding) const {
  const int64_t most = scheduler_.target.vector_registers / 2;
  const int64_t strips = (sliding.extent + most - 1) / most;
  const auto [strip, window] = scheduler_.split(tensor_, sliding, (sliding.extent + strips - 1) / strips);
  const auto [vectors, lane] = scheduler_.split(tensor_, row, lanes_);
  scheduler_.unroll_window(stage_, longest_row_of_taps);
  std::vector<Axis> order = axes_of(reduction_loops(stage_), {window, lane});
  order.insert(order.begin(), vectors.axis);
  handle().reorder(order, where_).unroll(window, where_).vectorize(lane, where_);
  sliding = strip;
  return vectors;
}

// for j_outer: for k: vectorized for j_inner: B(j) += A(k, j)
SizedLoop RowVectorizer::reduction_in_vectors(const Tensor& tensor, const SizedLoop& row,
                                              std::vector<Axis> reduced) const {
  const auto [vectors, lane] = scheduler_.split(tensor, row, lanes_ * accumulators);
  reduced.push_back(lane);
  scheduler_.s[tensor].reorder(reduced, where_).vectorize(lane, where_);
  return vectors;
}

// for j_outer: for k:
//   unrolled for l: vectorized for j_inner: inner(k, j) += ...
//   vectorized for j_inner: root(j) += ...
SizedLoops schedule_in_steps(const Scheduler& scheduler, const StagePlan& root, const StagePlan& inner) {
  const Location where = scheduler.where;
  const int64_t width = accumulators * scheduler.target.lanes(root.formula.values()[0]->type);
  SizedLoops loops = own_loops(root.tensor);
  loops.resize(last_long_axis(root.tensor) + 1);
  const Axis step = root.formula.ranges()[0].axis;
  const auto [vectors, lane] = scheduler.split(root.tensor, loops.back(), width);
  scheduler.s[root.tensor].reorder({step, lane}, where).vectorize(lane, where);
  loops.back() = vectors;

  const Axis inner_lane =
      scheduler.split(inner.tensor, own_loops(inner.tensor)[last_long_axis(inner.tensor)], width).second;
  scheduler.unroll_window(inner, largest_inner_window);
  scheduler.s[inner.tensor]
      .compute_at(scheduler.s[root.tensor], step, where)
      .reorder(axes_of(reduction_loops(inner), {inner_lane}), where)
      .vectorize(inner_lane, where);
  return loops;
}

}  // namespace taut::detail
