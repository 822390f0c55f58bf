// The loops of every stage that is not a contraction or its epilogue. lanes.h says which way its vectors run.
#include <bit>
#include <ranges>

#include "autoschedule/estimates.h"
#include "autoschedule/lanes.h"
#include "autoschedule/long_sums.h"
#include "autoschedule/scheduler.h"

namespace taut::detail {
namespace {

// A reduction keeps this many vectors of states, so that no addition waits for the one before.
constexpr int64_t accumulators = 4;
// The taps that are unrolled around one vector: a 3 x 3 window.
constexpr int64_t largest_window = 9;
constexpr int64_t stencil_rows = 4;
// One long row is cut into pieces of this many vectors, for threads to share.
constexpr int64_t vectors_per_task = 256;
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

bool has_constant_loops(const StagePlan& stage) {
  const auto is_constant = [](const ReduceRange& range) { return range.begin.as_int() && range.end.as_int(); };
  return std::ranges::all_of(stage.formula.ranges(), is_constant) &&
         std::ranges::all_of(stage.tensor.shape(), [](const Expr& extent) { return extent.as_int().has_value(); });
}

// Whether neighbouring steps of an axis read some of the same elements, as A(i) + A(i + 1) does.
bool is_stencil_along(const StagePlan& stage, const Axis& axis) {
  const auto is_read_by_next = [&](const Expr& read) {
    return uses(read, axis) && contains(stage.reads, Facts().simplify(substitute(read, {{axis, axis + 1}})));
  };
  return stage.nodes <= largest_unrolled_body && std::ranges::any_of(stage.reads, is_read_by_next);
}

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

  SizedLoops run() const {
    if (stage_.scan()) return as_scan(stage_.scan()->axis);
    if (stage_.nodes > largest_vectorized_body) return without_vectors();
    if (reduces_in_lanes(stage_, scheduler_.target)) return along_reduction_axis();
    // Lanes run in step, so they cannot each have a range of another length.
    const auto varies_by_lane = [&](const ReduceRange& range) { return uses(range.extent(), tensor_.axis(last_)); };
    if (last_ < kept_ || std::ranges::any_of(stage_.formula.ranges(), varies_by_lane)) return without_vectors();
    if (const std::optional<int> across = transposed_axis(stage_, scheduler_.target); across && *across >= kept_) {
      return scheduler_.transpose_in_tiles(tensor_, *across, last_, lanes_);
    }
    return along_own_axis();
  }

 private:
  Stage handle() const { return scheduler_.s[tensor_]; }

  // Takes the last of the loops away, fused with as many after `first` as it needs to fill its vectors: 7 x 7 is one
  // loop of 49.
  SizedLoop take_vector_loop(SizedLoops& loops, size_t first) const {
    SizedLoops taken{loops.back()};
    int64_t extent = loops.back().extent;
    loops.pop_back();
    const auto wastes_lanes = [&] { return extent % lanes_ != 0 && extent < vectors_in_a_long_row * lanes_; };
    while (loops.size() > first && has_constant_loops(stage_) && wastes_lanes() &&
           are_contiguous(stage_, loops.back(), {taken.back().axis, extent})) {
      taken.insert(taken.begin(), loops.back());
      extent *= loops.back().extent;
      loops.pop_back();
    }
    return {scheduler_.fuse(tensor_, taken), extent};
  }

  SizedLoops without_vectors() const {
    sum_in_blocks(scheduler_, stage_, reduction_loops(stage_));
    return own_loops(tensor_);
  }

  // Scans that lie side by side share a vector, in strips whose states stay in registers. One along the last axis needs
  // the algebra.
  SizedLoops as_scan(int axis) const {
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
    const auto [strips, lane] = scheduler_.split(tensor_, loops[last_], lanes_ * accumulators);
    outer.insert(outer.end(), loops.begin() + axis + 1, loops.begin() + last_);
    outer.push_back(strips);
    handle()
        .reorder(axes_of({outer.begin() + axis, outer.end()}, {loops[axis].axis, lane}), where_)
        .vectorize(lane, where_);
    return outer;
  }

  // for i: for k_outer: vectorized for k_inner: B(i) += A(i, k)
  SizedLoops along_reduction_axis() const {
    SizedLoops reduced = reduction_loops(stage_);
    const SizedLoop loop = take_vector_loop(reduced, 0);
    // The states must be merged at the end, so each vector of them should get at least four steps.
    const int64_t vectors = std::bit_floor<uint64_t>(std::clamp<int64_t>(loop.extent / lanes_ / 4, 1, accumulators));
    const auto [step, lane] = scheduler_.split(tensor_, loop, vectors * lanes_);
    handle().vectorize(lane, where_);
    reduced.push_back(step);
    sum_in_blocks(scheduler_, stage_, reduced);
    return own_loops(tensor_);
  }

  SizedLoops along_own_axis() const {
    SizedLoops loops = own_loops(tensor_);
    loops.resize(last_ + 1);
    if (is_long_sum(stage_, reduction_loops(stage_))) {
      loops.back() = long_sum_in_vectors();
      return loops;
    }
    // A range that depends on an outer axis would depend on the lanes if that axis were fused with theirs.
    const bool may_fuse = std::ranges::all_of(stage_.formula.ranges(), is_fixed_range);
    const SizedLoop row = take_vector_loop(loops, may_fuse ? kept_ : last_);
    if (row.extent < 2) return loops;
    if (stage_.reduces()) {
      scheduler_.unroll_window(stage_, largest_window);
      loops.push_back(reduction_in_vectors(tensor_, row, axes_of(reduction_loops(stage_))));
    } else {
      const SizedLoop vectors = map_in_vectors(row, loops);
      loops.push_back(vectors);
    }
    return loops;
  }

  // Every level of the sum has the same vectors.
  SizedLoop long_sum_in_vectors() const {
    scheduler_.unroll_window(stage_, largest_window);
    SizedLoops vectors;
    for (const SumLevel& level : sum_in_blocks(scheduler_, stage_, reduction_loops(stage_))) {
      vectors.push_back(reduction_in_vectors(level.tensor, level.own[last_], level.reduced));
    }
    return vectors.front();
  }

  // for j_outer: for k: vectorized for j_inner: B(j) += A(k, j)
  SizedLoop reduction_in_vectors(const Tensor& tensor, const SizedLoop& row, std::vector<Axis> reduced) const {
    const auto [vectors, lane] = scheduler_.split(tensor, row, lanes_ * accumulators);
    reduced.push_back(lane);
    scheduler_.s[tensor].reorder(reduced, where_).vectorize(lane, where_);
    return vectors;
  }

  // for j_outer: vectorized for j_inner: B(j) = ...
  SizedLoop map_in_vectors(const SizedLoop& row, SizedLoops& around) const {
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

  const Scheduler& scheduler_;
  const StagePlan& stage_;
  const Tensor& tensor_;
  Location where_;
  int kept_;
  int64_t lanes_;
  int last_;  // Its last long axis.
};

}  // namespace

SizedLoops schedule_in_rows(const Scheduler& scheduler, const StagePlan& root) {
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
