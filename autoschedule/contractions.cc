// The loops of a contraction, and of the map in whose tiles it is computed. For relu(matmul(A, B)):
//
//   for panel:                       a run of columns
//     B.panel = B(all k, panel)      copied so that each step of k is contiguous; ahead of time if B is constant
//     for strip:                     a run of rows, all of which reuse the panel
//       for k: unrolled for row: vectorized for column: matmul += A * B.panel
//       for row: vectorized for column: relu = max(matmul, 0)
#include <span>

#include "autoschedule/estimates.h"
#include "autoschedule/long_sums.h"
#include "autoschedule/scheduler.h"

namespace taut::detail {
namespace {

// The taps that are unrolled around a tile: one row of a 3 x 3 window.
constexpr int64_t longest_window_row = 3;
// A panel that is contiguous already is worth copying if this many tiles read it.
constexpr int64_t least_panel_reuse = 4;
constexpr int64_t least_prefetched_depth = 32, most_prefetching_strips = 32;
// Their rows lie side by side in the source, and together use up its cache lines.
constexpr int64_t strips_copied_together = 8;

struct TileLoops {
  SizedLoops outer;  // What the panels depend on, then their groups, then what reuses them, down to the single tile.
  size_t group;  // The position in `outer` of the loop over groups of panels or, if the rows go in blocks, over those.
  int64_t strips;
  Axis row, column;

  const Axis& panels() const { return outer[group].axis; }
};

// The loops of a stage whose rows go in blocks.
struct BlockLoops {
  Tensor host;
  SizedLoops around;  // Those outside the blocks.
};

class ContractionScheduler {
 public:
  ContractionScheduler(Scheduler& scheduler, const StagePlan& sums, const RegisterTile& tile, int64_t block_rows)
      : scheduler_(scheduler),
        s_(scheduler.s),
        where_(scheduler.where),
        sums_(sums),
        tile_(tile),
        block_rows_(block_rows) {}

  TileLoops schedule_sums() const {
    if (tile_.group == 1) scheduler_.unroll_window(sums_, longest_window_row);
    const std::vector<SumLevel> levels = sum_in_blocks(scheduler_, sums_, reduction_loops(sums_));
    TileLoops loops = accumulate_in_tiles(levels.front());
    for (const SumLevel& partial : std::span(levels).subspan(1)) {
      accumulate_in_tiles(partial);
      store_innermost(partial.tensor, partial.tensor.rank() - sums_.tensor.rank() + tile_.column_axis);
    }
    return loops;
  }

  TileLoops schedule_epilogue(const Tensor& epilogue) const {
    TileLoops loops = cut_into_tiles(epilogue, own_loops(epilogue));
    s_[epilogue].reorder(axes_of(loops.outer, {loops.row, loops.column}), where_).vectorize(loops.column, where_);
    s_[sums_.tensor].compute_at(s_[epilogue], loops.outer.back().axis, where_);
    store_innermost(sums_.tensor, tile_.column_axis);
    return loops;
  }

  // `loops` are those of `host`, which is the epilogue if there is one.
  void pack_panels(const Tensor& host, const TileLoops& loops, const BlockLoops* blocks) const {
    if (!tile_.packed_axis) return;
    const int d = *tile_.packed_axis;
    const Tensor source = tensor_of(tile_.panel_reads[0]);
    const bool is_dense = is_dense_along(sums_.reads, sums_.tensor.axis(tile_.column_axis));
    if (is_dense && tile_.group == 1 && estimate(source.shape()[d]) <= tile_.columns()) {
      return;  // It is one panel as it is.
    }
    if (tile_.packing == Packing::ahead) {
      pack_ahead(source, d, host, loops);
    } else if (tile_.group > 1) {
      share_copy(packed_in_groups(source, d));
    } else if (blocks || tile_.packing == Packing::whole || tile_.panels > 1) {
      const Tensor packed = s_.pack(source, source.axis(d), tile_.columns(), {sums_.tensor}, where_);
      const std::optional<int> dense_axis = is_dense ? std::nullopt : dense_axis_of_source();
      vectorize_copy(packed, packed.rank() - 1,
                     dense_axis ? std::optional(*dense_axis + (*dense_axis < d ? 1 : 0)) : std::nullopt);
      if (blocks && !blocks->around.empty()) {  // All the blocks reuse the panels.
        s_[packed].compute_at(s_[blocks->host], blocks->around.back().axis, where_);
      } else if (blocks || tile_.packing == Packing::whole) {
        share_copy(packed);
      } else {
        s_[packed].compute_at(s_[host], loops.panels(), where_);
        if (is_dense) s_[packed].reorder({packed.axis(packed.rank() - 2), packed.axis(0)}, where_);
      }
    } else if (!is_dense || loops.strips >= least_panel_reuse) {
      const Tensor panel = s_.cache_read(source, "panel", {sums_.tensor}, where_);
      s_[panel].compute_at(s_[host], loops.panels(), where_);
      store_innermost(panel, d);
      vectorize_copy(panel, d, is_dense ? std::nullopt : dense_axis_of_source());
    }
  }

  void pack_strips() const {
    if (!tile_.strips) return;
    const auto& [source, d] = *tile_.strips;
    const Tensor packed = s_.pack(source, source.axis(d), tile_.rows, {sums_.tensor}, where_);
    const int last = packed.rank() - 1;
    const auto [lines, line] = s_[packed].split(packed.axis(0), strips_copied_together, {}, where_);
    s_[packed].reorder({packed.axis(last - 1), line}, where_).vectorize(packed.axis(last), where_);
    share_copy(packed);
    if (const StagePlan* plan = scheduler_.plan.find(source); plan && plan->is_constant) {
      scheduler_.precomputed.push_back(packed);
    }
  }

 private:
  // Of a copy at root.
  void share_copy(const Tensor& copy) const {
    if (estimated_elements(copy) >= least_parallel_work) s_[copy].parallel(s_[copy].loops()[0], where_);
  }

  void pack_ahead(const Tensor& source, int d, const Tensor& host, const TileLoops& loops) const {
    const Tensor packed = tile_.group > 1 ? packed_in_groups(source, d) : packed_in_panels(source, d);
    scheduler_.precomputed.push_back(packed);

    // Weights come from far away. With few strips, the wait for each panel would be much of the time.
    const bool has_next = estimate(sums_.tensor.shape()[tile_.column_axis]) > tile_.columns();
    const bool is_deep =
        !sums_.formula.ranges().empty() && sums_.formula.ranges().back().end.as_int() >= least_prefetched_depth;
    if (has_next && is_deep && tile_.panels == 1 && block_rows_ == 0 && loops.strips > 1 &&
        loops.strips <= most_prefetching_strips && sums_.tensor.shape()[tile_.row_axis].as_int()) {
      s_[host].prefetch(packed, loops.panels(), 1, where_);
    }
  }

  Tensor packed_in_panels(const Tensor& source, int d) const {
    Tensor packed = s_.pack(source, source.axis(d), tile_.columns(), {sums_.tensor}, where_);
    s_[packed].vectorize(packed.axis(packed.rank() - 1), where_);
    return packed;
  }

  // As (panel, axes before the depth..., step, other axes..., column, member). Each `pack` puts the number of its runs
  // first and their elements last. So runs of one move an axis to the front, and a whole run moves it to the end.
  Tensor packed_in_groups(const Tensor& source, int d) const {
    const std::vector<Expr> indices = indices_of(tile_.panel_reads[0]);
    const Expr depth = sums_.formula.ranges().back().axis;
    const auto along = std::ranges::find_if(indices, [&](const Expr& e) { return e.same_as(depth); }) - indices.begin();
    Tensor packed = source;
    const auto pack = [&](int64_t axis, int64_t width) {
      const Tensor last = std::exchange(packed, s_.pack(packed, packed.axis(axis), width, {sums_.tensor}, where_));
      if (!last.same_as(source)) s_[last].compute_inline(where_);
    };
    pack(along, tile_.group);
    const int64_t leading = d > along ? along : 0;
    for (int64_t moved = 0; moved < leading; ++moved) pack(leading, 1);
    pack(d < along ? d + 1 : d, tile_.columns());
    pack(source.rank(), tile_.group);
    const Axis column = packed.axis(packed.rank() - 2), member = packed.axis(packed.rank() - 1);
    s_[packed].reorder({member, column}, where_).unroll(member, where_).vectorize(column, where_);
    return packed;
  }

  TileLoops accumulate_in_tiles(const SumLevel& level) const {
    TileLoops loops = cut_into_tiles(level.tensor, level.own);
    std::vector<Axis> order = axes_of(loops.outer, level.reduced);
    order.insert(order.end(), {loops.row, loops.column});
    if (tile_.group > 1) {
      const auto [step, member] = s_[level.tensor].split(level.reduced.back(), tile_.group, {}, where_);
      order.end()[-3] = step;
      order.insert(order.end() - 1, member);
      s_[level.tensor].unroll(member, where_);
    } else if (tile_.depth > 0) {
      const auto [block, step] = s_[level.tensor].split(level.reduced.back(), tile_.depth, {}, where_);
      order.end()[-3] = step;
      order.insert(order.begin() + static_cast<int64_t>(loops.group), block);
    }
    // A last panel that ends inside a register would be one odd vector, which LLVM keeps in memory.
    const int64_t last_columns = sums_.tensor.shape()[tile_.column_axis].as_int().value_or(0) % tile_.columns();
    if (last_columns > tile_.lanes && last_columns % tile_.lanes != 0) {
      const auto [vector, lane] = s_[level.tensor].split(loops.column, tile_.lanes, {}, where_);
      s_[level.tensor].unroll(vector, where_);
      order.back() = lane;
      order.insert(order.end() - (tile_.group > 1 ? 2 : 1), vector);
    }
    s_[level.tensor].reorder(order, where_).unroll(loops.row, where_).vectorize(order.back(), where_);
    return loops;
  }

  // The contraction, its partial sums and its epilogue all have loops over the same axes, and are cut alike.
  TileLoops cut_into_tiles(const Tensor& tensor, const SizedLoops& loops) const {
    if (block_rows_ > 0) return cut_into_blocks(tensor, loops);
    const auto [strip, row] = scheduler_.split(tensor, loops[tile_.row_axis], tile_.rows);
    const auto [panel, column] = scheduler_.split(tensor, loops[tile_.column_axis], tile_.columns());
    SizedLoops outer;
    SizedLoops reusing{panel}, tiles{strip};
    if (tile_.panels > 1) {
      const auto [group, member] = scheduler_.split(tensor, panel, tile_.panels);
      reusing = {group};
      tiles.push_back({member, 1});  // It is not for threads to share.
    }
    for (int d = 0; d < std::ssize(loops); ++d) {
      if (d == tile_.row_axis || d == tile_.column_axis) continue;
      (any_uses(tile_.panel_reads, sums_.tensor.axis(d)) ? outer : reusing).push_back(loops[d]);
    }
    const size_t group = outer.size();
    outer.insert(outer.end(), reusing.begin(), reusing.end());
    outer.insert(outer.end(), tiles.begin(), tiles.end());
    return {outer, group, strip.extent, row, column};
  }

  TileLoops cut_into_blocks(const Tensor& tensor, SizedLoops loops) const {
    const auto [block, in_block] = scheduler_.split(tensor, loops[tile_.row_axis], block_rows_);
    const auto [strip, row] = scheduler_.split(tensor, {in_block, block_rows_}, tile_.rows);
    const auto [panel, column] = scheduler_.split(tensor, loops[tile_.column_axis], tile_.columns());
    loops[tile_.row_axis] = block;
    loops[tile_.column_axis] = panel;
    loops.push_back(strip);
    return {loops, static_cast<size_t>(tile_.row_axis), strip.extent, row, column};
  }

  void store_innermost(const Tensor& tensor, int d) const {
    std::vector<Axis> axes(tensor->formula.axes.begin() + d, tensor->formula.axes.end());
    if (axes.size() == 1) return;
    std::ranges::rotate(axes, axes.begin() + 1);
    s_[tensor].reorder_storage(axes, where_);
  }

  // The axis of the panel's source that a reduction axis walks densely: 1 for B(j, k).
  std::optional<int> dense_axis_of_source() const {
    const std::vector<Expr> indices = indices_of(tile_.panel_reads[0]);
    for (int d = 0; d < std::ssize(indices); ++d) {
      for (const ReduceRange& range : sums_.formula.ranges()) {
        if (indices[d].same_as(range.axis) && is_dense_along(sums_.reads, range.axis)) return d;
      }
    }
    return {};
  }

  // The copy writes vectors along axis d. If its source is dense along another axis instead, it is a transpose.
  void vectorize_copy(const Tensor& panel, int d, std::optional<int> dense_axis) const {
    if (dense_axis) {
      scheduler_.transpose_in_tiles(panel, *dense_axis, d, tile_.lanes);
      return;
    }
    SizedLoops loops = own_loops(panel);
    const auto [outer, lane] = scheduler_.split(panel, loops[d], tile_.columns());
    loops[d] = outer;
    if (d + 1 < panel.rank()) s_[panel].reorder(axes_of(loops, {lane}), where_);
    s_[panel].vectorize(lane, where_);
  }

  Scheduler& scheduler_;
  Schedule& s_;
  Location where_;
  const StagePlan& sums_;
  const RegisterTile& tile_;
  int64_t block_rows_;  // Or 0.
};

// Whether a map reads most of it in another order, as a pixel shuffle does. Slots would follow that order, and so
// break up the tiles to save a few elements.
bool is_shuffled(const StagePlan& sums) {
  return std::ranges::any_of(sums.uses, [&](const StagePlan::Use& use) {
    const std::vector<Expr> indices = indices_of(use.read);
    return use.reader->is_map() && !find_all(indices, Op::mod).empty() &&
           std::ranges::none_of(indices, [](const Expr& index) { return index->has_data; }) &&
           2 * estimated_elements(use.reader->tensor) >= estimated_elements(sums.tensor);
  });
}

// `root` is the contraction itself, or its epilogue. `blocks` are those that it is computed in, if any.
TileLoops schedule_tiles(Scheduler& scheduler, const StagePlan& root, const BlockLoops* blocks) {
  const bool has_epilogue = !root.attached.empty();
  const ContractionScheduler contraction(scheduler, has_epilogue ? *root.attached[0] : root, root.tile.value(),
                                         root.block_rows);
  TileLoops loops = contraction.schedule_sums();
  if (has_epilogue) loops = contraction.schedule_epilogue(root.tensor);
  if (root.place != StagePlan::Place::precomputed && !has_epilogue && is_shuffled(root)) {
    scheduler.s[root.tensor].keep_box(scheduler.where);
  }
  const BlockLoops own{root.tensor, {loops.outer.begin(), loops.outer.begin() + static_cast<int64_t>(loops.group)}};
  contraction.pack_panels(root.tensor, loops, root.block_rows > 0 ? &own : blocks);
  if (!blocks && root.block_rows == 0) contraction.pack_strips();
  return loops;
}

}  // namespace

SizedLoops schedule_in_tiles(Scheduler& scheduler, const StagePlan& root) {
  TileLoops loops = schedule_tiles(scheduler, root, nullptr);
  if (root.in_blocks.empty()) return loops.outer;
  loops.outer.resize(loops.group + 1);
  const BlockLoops blocks{root.tensor, {loops.outer.begin(), loops.outer.end() - 1}};
  for (const StagePlan* stage : root.in_blocks) {
    if (stage->tile) {
      schedule_tiles(scheduler, *stage, &blocks);
    } else {
      schedule_in_rows(scheduler, *stage);
    }
    scheduler.s[stage->tensor].compute_at(scheduler.s[root.tensor], loops.outer.back().axis, scheduler.where);
  }
  return loops.outer;
}

}  // namespace taut::detail
