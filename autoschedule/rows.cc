// Chooses the rule for a stage's loops, and has those for maps and scans.
#include <ranges>
#include <span>

#include "autoschedule/long_sums.h"
#include "autoschedule/periods.h"
#include "autoschedule/row_vectorizer.h"

namespace taut::detail {
namespace {

constexpr int64_t stencil_rows = 4;
constexpr int64_t block_columns = 128;
// With this many vectors in a row, a last one that is part empty hardly matters.
constexpr int64_t vectors_in_a_long_row = 8;

// Whether one loop over both costs no division: every read goes on from one step of `outer` to the next.
bool are_contiguous(const StagePlan& stage, const SizedLoop& outer, const SizedLoop& inner) {
  const auto goes_on = [&](const Expr& read) {
    const std::optional<int64_t> step = stride_of(read, inner.axis);
    return step && stride_of(read, outer.axis) == *step * inner.extent;
  };
  return outer.extent == 1 || inner.extent == 1 || (!stage.has_borders && std::ranges::all_of(stage.reads, goes_on));
}

// Whether neighbouring steps of an axis read some of the same elements, as A(i) + A(i + 1) does.
bool is_stencil_along(const StagePlan& stage, const Axis& axis) {
  const auto is_read_by_next = [&](const Expr& read) {
    return uses(read, axis) && contains(stage.reads, Facts().simplify(substitute(read, {{axis, axis + 1}})));
  };
  return stage.nodes <= largest_unrolled_body && std::ranges::any_of(stage.reads, is_read_by_next);
}

}  // namespace

bool RowVectorizer::has_constant_loops() const {
  const auto is_constant = [](const ReduceRange& range) { return range.begin.as_int() && range.end.as_int(); };
  return std::ranges::all_of(stage_.formula.ranges(), is_constant) &&
         std::ranges::all_of(stage_.tensor.shape(), [](const Expr& extent) { return extent.as_int().has_value(); });
}

SizedLoops RowVectorizer::run() const {
  if (stage_.scan()) return as_scan(stage_.scan()->axis);
  if (stage_.nodes > largest_vectorized_body) return without_vectors();
  if (reduces_in_lanes(stage_, scheduler_.target)) return along_reduction_axis();
  // Lanes run in step, so they cannot each have a range of another length.
  const auto varies_by_lane = [&](const ReduceRange& range) { return uses(range.extent(), tensor_.axis(last_)); };
  if (last_ < kept_ || std::ranges::any_of(stage_.formula.ranges(), varies_by_lane)) return without_vectors();
  if (std::vector<int64_t> periods = periods_of(stage_);
      std::ranges::any_of(std::span(periods).subspan(kept_), [](int64_t period) { return period > 1; })) {
    return in_periods(periods);
  }
  if (const std::optional<int> across = transposed_axis(stage_, scheduler_.target); across && *across >= kept_) {
    const bool has_narrow_vectors = scheduler_.target.vector_bytes < scheduler_.target.caches.line_bytes;
    if (has_narrow_vectors && kept_ == 0 && is_far_output(stage_) && tensor_->types.size() == 1) {
      return transpose_through_blocks(*across);
    }
    return scheduler_.transpose_in_tiles(tensor_, *across, last_, lanes_);
  }
  return along_own_axis();
}

// Takes the last of the loops away, fused with as many after `first` as it needs to fill its vectors: 7 x 7 is one
// loop of 49.
SizedLoop RowVectorizer::take_vector_loop(SizedLoops& loops, size_t first) const {
  SizedLoops taken{loops.back()};
  int64_t extent = loops.back().extent;
  loops.pop_back();
  const auto wastes_lanes = [&] { return extent % lanes_ != 0 && extent < vectors_in_a_long_row * lanes_; };
  while (loops.size() > first && has_constant_loops() && wastes_lanes() &&
         are_contiguous(stage_, loops.back(), {taken.back().axis, extent})) {
    taken.insert(taken.begin(), loops.back());
    extent *= loops.back().extent;
    loops.pop_back();
  }
  return {scheduler_.fuse(tensor_, taken), extent};
}

// Scans that lie side by side share a vector, in strips whose states stay in registers. One along the last axis needs
// the algebra.
SizedLoops RowVectorizer::as_scan(int axis) const {
  const SizedLoops loops = own_loops(tensor_);
  SizedLoops outer(loops.begin(), loops.begin() + axis);
  if (stage_.nodes > largest_vectorized_body || last_ < axis) return outer;
  if (last_ == axis) {
    const bool may_regroup = stage_.formula.combiner().algebra != Algebra::sequential;
    if (may_regroup && loops[axis].extent >= lanes_) {
      handle().vectorize(scheduler_.split(tensor_, loops[axis], lanes_).second, where_);
    }
    return outer;
  }
  auto [strips, lane] = scheduler_.split(tensor_, loops[last_], lanes_ * accumulators);
  std::vector<Axis> inner{loops[axis].axis, lane};
  // Down a large matrix, a narrow strip would meet a new page at each step.
  if (is_dense_along(stage_.reads, tensor_.axis(last_)) &&
      stage_.iterations(axis) * stage_.tensor->bytes_per_element() >
          static_cast<double>(scheduler_.target.caches.l2_bytes)) {
    std::tie(strips, *inner.emplace(inner.begin() + 1)) =
        scheduler_.split(tensor_, strips, vectors_per_task / accumulators);
  }
  outer.insert(outer.end(), loops.begin() + axis + 1, loops.begin() + last_);
  outer.push_back(strips);
  handle().reorder(axes_of({outer.begin() + axis, outer.end()}, inner), where_).vectorize(lane, where_);
  return outer;
}

// Vectors that are narrower than a cache line cannot be streamed from square tiles. So a block is transposed in the
// cache, and then written out in whole lines.
SizedLoops RowVectorizer::transpose_through_blocks(int across) const {
  const int64_t line = scheduler_.target.caches.line_bytes / byte_size(tensor_.dtype());
  const Tensor block = scheduler_.s.cache_write(tensor_, "block", where_);
  SizedLoops loops = own_loops(tensor_);
  const auto [step, row] = scheduler_.split(tensor_, loops[across], line);
  const auto [strip, column] = scheduler_.split(tensor_, loops[last_], block_columns);
  const auto [lines, lane] = handle().split(column, line, {}, where_);
  loops.erase(loops.begin() + last_);
  loops.erase(loops.begin() + across);
  loops.insert(loops.end(), {strip, step});
  handle().reorder(axes_of(loops, {row, lines, lane}), where_).vectorize(lane, where_);
  scheduler_.s[block].compute_at(handle(), step.axis, where_).storage_align(block.axis(across), 2 * line, line, where_);
  scheduler_.transpose_in_tiles(block, across, last_, lanes_);
  return loops;
}

// for y_outer: for x_outer: unrolled for y_phase: unrolled for x_phase: vectorized for lane
SizedLoops RowVectorizer::in_periods(const std::vector<int64_t>& periods) const {
  SizedLoops outer = own_loops(tensor_);
  std::vector<Axis> phases;
  outer.resize(last_ + 1);
  for (int d = kept_; d <= last_; ++d) {
    if (periods[d] > 1) std::tie(outer[d], phases.emplace_back()) = scheduler_.split(tensor_, outer[d], periods[d]);
  }
  // A last axis that is one cycle long, such as interleaved colours, leaves the lanes to the axis before it.
  const int along = outer.back().extent == 1 && last_ > kept_ ? last_ - 1 : last_;
  const auto [vectors, lane] = scheduler_.split(tensor_, outer[along], lanes_);
  outer[along] = vectors;
  for (const Axis& phase : phases) handle().unroll(phase, where_);
  phases.push_back(lane);
  handle().reorder(axes_of({outer.begin() + kept_, outer.end()}, phases), where_).vectorize(lane, where_);
  return outer;
}

SizedLoops RowVectorizer::along_own_axis() const {
  SizedLoops loops = own_loops(tensor_);
  loops.resize(last_ + 1);
  if (sweeps_wide_rows()) return in_sweeps();
  if (is_long_sum(stage_, reduction_loops(stage_))) {
    loops.back() = long_sum_in_vectors();
    return loops;
  }
  // A range that depends on an outer axis would depend on the lanes if that axis were fused with theirs.
  const bool may_fuse = std::ranges::all_of(stage_.formula.ranges(), is_fixed_range);
  const SizedLoop row = take_vector_loop(loops, may_fuse ? kept_ : last_);
  if (row.extent < 2) return loops;
  if (stage_.reduces() && std::ssize(loops) > kept_ && slides_along(loops.back())) {
    const SizedLoop vectors = windows_in_tiles(row, loops.back());
    loops.push_back(vectors);
  } else if (stage_.reduces()) {
    scheduler_.unroll_window(stage_, largest_window);
    loops.push_back(reduction_in_vectors(tensor_, row, axes_of(reduction_loops(stage_))));
  } else {
    const SizedLoop vectors = map_in_vectors(row, loops);
    loops.push_back(vectors);
  }
  return loops;
}

// for j_outer: vectorized for j_inner: B(j) = ...
SizedLoop RowVectorizer::map_in_vectors(const SizedLoop& row, SizedLoops& around) const {
  const auto [vectors, lane] = scheduler_.split(tensor_, row, lanes_);
  handle().vectorize(lane, where_);
  // A few rows of a stencil are computed together, so that what they share is loaded once.
  if (std::ssize(around) > kept_ && is_stencil_along(stage_, around.back().axis)) {
    const auto [strip, row_in_strip] = scheduler_.split(tensor_, around.back(), stencil_rows);
    handle().reorder({vectors.axis, row_in_strip}, where_).unroll(row_in_strip, where_);
    around.back() = strip;
  }
  const bool is_very_long = !stage_.host && vectors.extent >= enough_tasks * vectors_per_task;
  return is_very_long ? scheduler_.split(tensor_, vectors, vectors_per_task).first : vectors;
}

SizedLoops schedule_in_rows(const Scheduler& scheduler, const StagePlan& root) {
  if (!root.attached.empty() && root.attached[0]->place == StagePlan::Place::in_steps) {
    return schedule_in_steps(scheduler, root, *root.attached[0]);
  }
  const Schedule& s = scheduler.s;
  int kept = 0;
  for (const StagePlan* producer : std::views::reverse(root.attached)) {
    s[producer->tensor].compute_at(s[root.tensor], root.tensor.axis(producer->depth - 1), scheduler.where);
    RowVectorizer(scheduler, *producer, producer->depth).run();
    kept = std::max(kept, producer->depth);
  }
  SizedLoops outer = RowVectorizer(scheduler, root, kept).run();
  if (kept > 0) outer.resize(kept);  // Threads further in would leave the attached stages to one of them.
  return outer;
}

}  // namespace taut::detail
