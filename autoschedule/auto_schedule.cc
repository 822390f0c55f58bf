// Gives each stage of a plan its loops.
#include <taut/auto_schedule.h>

#include <ranges>

#include "autoschedule/plan.h"
#include "autoschedule/script.h"

namespace taut {

using namespace detail;

namespace {

using Place = StagePlan::Place;

// In additions. Less than this takes about as long as waking a thread.
constexpr double least_parallel_work = 1 << 18;
constexpr int64_t enough_tasks = 8;
constexpr int64_t vectors_per_task = 256;
// A reduction keeps this many vectors of states, so that none waits for another.
constexpr int64_t accumulators = 4;
// The taps that are unrolled around one vector, and around a tile of them.
constexpr int64_t largest_window = 9;
constexpr int64_t longest_window_row = 3;
// In nodes. LLVM takes too long over more, as over a join of hundreds of parts.
constexpr size_t largest_unrolled_body = 100;
constexpr size_t largest_vectorized_body = 1000;
constexpr int64_t stencil_rows = 4;
// What is larger than this comes from memory, and is not in a cache when the next kernel wants it.
constexpr double cache_bytes = 8 << 20;
// A panel is worth copying if this many tiles read it.
constexpr int64_t least_panel_reuse = 4;

struct Loop {
  Axis axis;
  int64_t extent;
};

int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }

std::vector<Axis> axes_of(const std::vector<Loop>& loops, const std::vector<Axis>& inner = {}) {
  std::vector<Axis> axes;
  for (const Loop& loop : loops) axes.push_back(loop.axis);
  axes.insert(axes.end(), inner.begin(), inner.end());
  return axes;
}

std::vector<Loop> own_loops(const Tensor& tensor) {
  std::vector<Loop> loops;
  for (int d = 0; d < tensor.rank(); ++d) loops.push_back({tensor.axis(d), estimate(tensor.shape()[d])});
  return loops;
}

std::vector<Loop> reduction_loops(const StagePlan& stage) {
  std::vector<Loop> loops;
  for (const ReduceRange& range : stage.formula().ranges()) loops.push_back({range.axis, estimate(range.extent())});
  return loops;
}

// Whether one loop over both costs no division: every read goes on from one step of `outer` to the next.
bool run_together(const StagePlan& stage, const Loop& outer, const Loop& inner) {
  const auto goes_on = [&](const Expr& read) {
    const std::optional<int64_t> step = stride_of(read, inner.axis);
    return step && stride_of(read, outer.axis) == *step * inner.extent;
  };
  return outer.extent == 1 || inner.extent == 1 || (!stage.has_borders && std::ranges::all_of(stage.reads, goes_on));
}

bool has_constant_loops(const StagePlan& stage) {
  const auto is_constant = [](const ReduceRange& range) { return range.begin.as_int() && range.end.as_int(); };
  return std::ranges::all_of(stage.formula().ranges(), is_constant) &&
         std::ranges::all_of(stage.tensor.shape(), [](const Expr& extent) { return extent.as_int().has_value(); });
}

bool exceeds_caches(const Tensor& tensor) {
  auto bytes = static_cast<double>(byte_size(tensor.dtype()));
  for (const Expr& extent : tensor.shape()) bytes *= static_cast<double>(extent.as_int().value_or(1));
  return bytes >= cache_bytes;
}

bool is_worth_streaming(const StagePlan& root) {
  return root.data->is_output && root.uses.empty() && exceeds_caches(root.tensor) && root.data->writes_vectors() &&
         (!root.tile || root.tile->column_axis == last_long_axis(root.tensor));
}

// Whether neighbouring steps of an axis read some of the same elements.
bool is_stencil_along(const StagePlan& stage, const Axis& axis) {
  const auto is_read_by_next = [&](const Expr& read) {
    return uses(read, axis) && contains(stage.reads, Facts().simplify(substitute(read, {{axis, axis + 1}})));
  };
  return stage.nodes <= largest_unrolled_body && std::ranges::any_of(stage.reads, is_read_by_next);
}

class Scheduler {
 public:
  Scheduler(Schedule& schedule, const Target& target, Location where)
      : target_(target), stages_(plan_stages(*schedule.shared(), target)), script_(schedule, where) {
    for (const StagePlan& stage : stages_) {
      if (stage.is_constant) constants_.insert(stage.tensor.shared().get());
    }
  }

  std::string run() {
    for (const StagePlan& stage : stages_) {
      if (stage.is_free && stage.place == Place::inlined) script_.compute_inline(stage.tensor);
    }
    for (const StagePlan& stage : stages_) {
      if (!stage.is_free || stage.host || stage.place == Place::inlined) continue;
      script_.blank_line();
      share_among_threads(stage, stage.tile ? schedule_contraction(stage) : schedule_rows(stage));
      if (is_worth_streaming(stage)) script_.stream_stores(stage.tensor);
      if (stage.place == Place::ahead) ahead_.push_back(stage.tensor);
    }
    script_.blank_line();
    script_.precompute(ahead_);
    return script_.text();
  }

 private:
  static double work_of(const StagePlan& root) {
    double work = root.iterations() * (root.cost + 1);
    for (const StagePlan* producer : root.attached) work += producer->iterations() * (producer->cost + 1);
    return work;
  }

  // The outermost loop with enough iterations, or else the longest.
  void share_among_threads(const StagePlan& root, const std::vector<Loop>& outer) {
    const auto best =
        std::ranges::max_element(outer, {}, [](const Loop& loop) { return std::min(loop.extent, enough_tasks); });
    if (best != outer.end() && best->extent > 1 && work_of(root) >= least_parallel_work) {
      script_.parallel(root.tensor, best->axis);
    }
  }

  std::pair<Loop, Axis> split(const Tensor& tensor, const Loop& loop, int64_t factor) {
    const auto [outer, inner] = script_.split(tensor, loop.axis, factor);
    return {{outer, ceil_div(loop.extent, factor)}, inner};
  }

  // Takes the last of the loops, with as many after `first` as it needs to fill its vectors.
  Loop take_vector_loop(const StagePlan& stage, std::vector<Loop>& loops, size_t first, int64_t lanes) {
    std::vector<Loop> run{loops.back()};
    int64_t extent = run[0].extent;
    for (loops.pop_back(); loops.size() > first && has_constant_loops(stage); loops.pop_back()) {
      if (extent % lanes == 0 || extent >= 8 * lanes || !run_together(stage, loops.back(), {run.back().axis, extent})) {
        break;
      }
      run.insert(run.begin(), loops.back());
      extent *= run[0].extent;
    }
    return {script_.fuse(stage.tensor, axes_of(run)), extent};
  }

  // The innermost reduction loops, as far as they make no more than this many copies.
  void unroll_window(const StagePlan& stage, int64_t most) {
    for (const ReduceRange& range : std::views::reverse(stage.formula().ranges())) {
      const int64_t extent = range.extent().as_int().value_or(INT64_MAX);
      if (extent > most || stage.nodes > largest_unrolled_body) return;
      if (extent < 2) continue;
      script_.unroll(stage.tensor, range.axis);
      most /= extent;
    }
  }

  // Square tiles, whose unrolled rows read neighbouring columns. Gives the loops around them.
  std::vector<Loop> transpose(const Tensor& tensor, int across, int along, int64_t lanes) {
    std::vector<Loop> loops = own_loops(tensor);
    const auto [step, row] = split(tensor, loops[across], lanes);
    const auto [strip, column] = split(tensor, loops[along], 2 * lanes);
    const auto [square, lane] = script_.split(tensor, column, lanes);
    loops.erase(loops.begin() + std::max(across, along));
    loops.erase(loops.begin() + std::min(across, along));
    loops.insert(loops.end(), {strip, step});
    script_.reorder(tensor, axes_of(loops, {square, row, lane}));
    script_.unroll(tensor, row);
    script_.vectorize(tensor, lane);
    return loops;
  }

  // Leaves its first `kept` loops as they are. Gives the loops that threads may share.
  std::vector<Loop> vectorize(const StagePlan& stage, int kept) {
    const Tensor& tensor = stage.tensor;
    const int64_t lanes = lanes_of(stage, target_);
    const int last = last_long_axis(tensor);
    std::vector<Loop> loops = own_loops(tensor);
    std::vector<Loop> reduced = reduction_loops(stage);
    if (stage.nodes > largest_vectorized_body) return loops;
    if (reduces_in_lanes(stage, target_)) {
      const Loop loop = take_vector_loop(stage, reduced, 0, lanes);
      const int64_t vectors = std::bit_floor<uint64_t>(std::clamp<int64_t>(loop.extent / lanes / 4, 1, accumulators));
      script_.vectorize(tensor, split(tensor, loop, vectors * lanes).second);
      return loops;
    }
    const auto is_ragged = [](const ReduceRange& range) {
      return !is_over_sizes(range.begin) || !is_over_sizes(range.end);
    };
    const auto bounds_a_range = [&](const ReduceRange& range) { return uses(range.extent(), tensor.axis(last)); };
    if (last < kept || std::ranges::any_of(stage.formula().ranges(), bounds_a_range)) return loops;
    if (const std::optional<int> across = transposed_axis(stage, target_); across >= kept) {
      return transpose(tensor, *across, last, lanes);
    }

    loops.resize(last + 1);
    const bool may_fuse = std::ranges::none_of(stage.formula().ranges(), is_ragged);
    const Loop loop = take_vector_loop(stage, loops, may_fuse ? kept : last, lanes);
    if (loop.extent < 2) return loops;
    const auto [outer, lane] = split(tensor, loop, lanes * (stage.reduces() ? accumulators : 1));
    if (stage.reduces()) {
      std::vector<Axis> inner{lane};
      for (const Axis& axis : axes_of(reduced)) inner.insert(inner.end() - 1, axis);
      script_.reorder(tensor, inner);
      unroll_window(stage, largest_window);
    }
    script_.vectorize(tensor, lane);
    if (!stage.reduces() && std::ssize(loops) > kept && is_stencil_along(stage, loops.back().axis)) {
      const auto [strip, row] = split(tensor, loops.back(), stencil_rows);
      script_.reorder(tensor, {outer.axis, row});
      script_.unroll(tensor, row);
      loops.back() = strip;
    }
    const bool is_one_long_row = !stage.reduces() && !stage.host && outer.extent >= enough_tasks * vectors_per_task;
    loops.push_back(is_one_long_row ? split(tensor, outer, vectors_per_task).first : outer);
    return loops;
  }

  std::vector<Loop> schedule_rows(const StagePlan& root) {
    int kept = 0;
    for (const StagePlan* producer : std::views::reverse(root.attached)) {
      script_.compute_at(producer->tensor, root.tensor, root.tensor.axis(producer->depth - 1));
      vectorize(*producer, producer->depth);
      kept = std::max(kept, producer->depth);
    }
    std::vector<Loop> outer = vectorize(root, kept);
    if (kept > 0) outer.resize(kept);
    return outer;
  }

  struct Tiles {
    std::vector<Loop> outer;  // What the panel depends on, then the panel, then what reuses it.
    Axis panel, row, column;
  };

  Tiles cut_into_tiles(const StagePlan& stage, const StagePlan& sums) {
    const RegisterTile& tile = *stage.tile;
    const std::vector<Loop> loops = own_loops(stage.tensor);
    const auto [strip, row] = split(stage.tensor, loops[tile.row_axis], tile.rows);
    const auto [panel, column] = split(stage.tensor, loops[tile.column_axis], tile.vectors * tile.lanes);
    std::vector<Loop> outer;
    std::vector<Loop> reusing{panel};
    for (int d = 0; d < stage.tensor.rank(); ++d) {
      if (d == tile.row_axis || d == tile.column_axis) continue;
      (any_uses(tile.panel_reads, sums.tensor.axis(d)) ? outer : reusing).push_back(loops[d]);
    }
    outer.insert(outer.end(), reusing.begin(), reusing.end());
    outer.push_back(strip);
    return {outer, panel.axis, row, column};
  }

  void pack_panels(const StagePlan& sums, const Tensor& host, const Tiles& tiles) {
    const RegisterTile& tile = *sums.tile;
    if (!tile.packed_axis || tile.panel_reads[0]->payload != 0) return;
    const int d = *tile.packed_axis;
    const Tensor source = tensor_of(tile.panel_reads[0]);
    const int64_t width = tile.vectors * tile.lanes;
    const bool is_dense = is_dense_along(sums.reads, sums.tensor.axis(tile.column_axis));
    const auto reads_source = [&](const Expr& read) { return tensor_of(read).same_as(source); };
    if (is_dense && estimate(source.shape()[d]) <= width) return;
    if (std::ranges::count_if(find_all(sums.formula().expressions(), Op::read), reads_source) > 1) return;
    if (constants_.contains(source.shared().get())) {
      const Tensor packed = ahead_.emplace_back(script_.pack(source, d, width, sums.tensor));
      return script_.vectorize(packed, packed.axis(packed.rank() - 1));
    }
    if (is_dense && tiles.outer.back().extent < least_panel_reuse) return;
    const Tensor panel = script_.cache_read(source, sums.tensor);
    script_.compute_at(panel, host, tiles.panel);
    script_.store_innermost(panel, d);
    const std::vector<Expr> indices = indices_of(tile.panel_reads[0]);
    const auto is_read_densely = [&](const Expr& index) {
      const auto is_it = [&](const ReduceRange& range) {
        return index.same_as(range.axis) && is_dense_along(sums.reads, range.axis);
      };
      return std::ranges::any_of(sums.formula().ranges(), is_it);
    };
    if (const auto across = std::ranges::find_if(indices, is_read_densely); !is_dense && across != indices.end()) {
      transpose(panel, static_cast<int>(across - indices.begin()), d, tile.lanes);
      return;
    }
    std::vector<Loop> loops = own_loops(panel);
    const auto [outer, lane] = split(panel, loops[d], width);
    loops[d] = outer;
    if (d + 1 < panel.rank()) script_.reorder(panel, axes_of(loops, {lane}));
    script_.vectorize(panel, lane);
  }

  // `root` is the contraction itself, or the map in whose tiles it is computed.
  std::vector<Loop> schedule_contraction(const StagePlan& root) {
    const StagePlan& sums = root.attached.empty() ? root : *root.attached[0];
    Tiles tiles = cut_into_tiles(sums, sums);
    script_.reorder(sums.tensor, axes_of(tiles.outer, axes_of(reduction_loops(sums), {tiles.row, tiles.column})));
    unroll_window(sums, longest_window_row);
    script_.unroll(sums.tensor, tiles.row);
    script_.vectorize(sums.tensor, tiles.column);
    if (&sums != &root) {
      tiles = cut_into_tiles(root, sums);
      script_.reorder(root.tensor, axes_of(tiles.outer, {tiles.row, tiles.column}));
      script_.vectorize(root.tensor, tiles.column);
      script_.compute_at(sums.tensor, root.tensor, tiles.outer.back().axis);
      script_.store_innermost(sums.tensor, sums.tile->column_axis);
    }
    pack_panels(sums, root.tensor, tiles);
    return tiles.outer;
  }

  const Target& target_;
  std::deque<StagePlan> stages_;
  Script script_;
  std::set<const Definition*> constants_;
  std::vector<Tensor> ahead_;
};

}  // namespace

std::string auto_schedule(Schedule& schedule, const AutoScheduleOptions& options, Location where) {
  const Target target = find_target(options.cpu, where);
  // On a copy, so that an Error changes nothing. Stages that the caller holds still refer to the schedule.
  Schedule draft = schedule;
  std::string text = Scheduler(draft, target, where).run();
  *schedule.shared() = std::move(*draft.shared());
  return text;
}

}  // namespace taut
