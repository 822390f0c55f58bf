// The hardware fetches ahead along a few dense streams, and only while they are being read. These are the cases that
// it misses. The panels of a contraction's weights are one more, in contractions.cc.
#include <cmath>
#include <ranges>

#include "autoschedule/cost_model.h"
#include "autoschedule/estimates.h"
#include "autoschedule/scheduler.h"

namespace taut::detail {
namespace {

// About this many rows of a table are on their way at once.
constexpr int64_t rows_ahead = 8;
// And this many bytes of a stream of weights.
constexpr double bytes_ahead = 2048;

double bytes_in(const Tensor& tensor) { return estimated_elements(tensor) * byte_size(tensor.dtype()); }

// A tile writes a line or two of each of its rows. If another core has read those lines, each store would wait for that
// one to give them up.
void prefetch_next_tile(const Scheduler& scheduler, const StagePlan& root, const SizedLoops& outer) {
  if (root.uses.empty() || bytes_in(root.tensor) <= static_cast<double>(scheduler.target.caches.l1_bytes)) return;
  const auto tiles = std::find_if(outer.rbegin(), outer.rend(), [](const SizedLoop& loop) { return loop.extent > 1; });
  if (tiles == outer.rend() || !root.data->position_of(tiles->axis)) return;  // It may have been fused.
  scheduler.s[root.tensor].prefetch(root.tensor, tiles->axis, 1, scheduler.where);
}

// While a row is worked on in the nearest cache, nothing else would keep memory busy.
void prefetch_next_row(const Scheduler& scheduler, const StagePlan& root, int kept) {
  const Caches& caches = scheduler.target.caches;
  const StagePlan& longest = **std::ranges::max_element(
      root.attached, {}, [](const StagePlan* each) { return each->iterations() * each->cost; });
  if (!is_far_output(root) || longest.depth != kept || longest.cost < long_chain) return;
  for (const Expr& read : longest.reads) {
    const Tensor source = tensor_of(read);
    const int64_t row_bytes = stride_of(read, longest.formula.axes[kept - 1]).value_or(0) * byte_size(read->type);
    if (source->formula.is_input() && row_bytes >= caches.line_bytes && row_bytes <= caches.l1_bytes / 2) {
      scheduler.s[root.tensor].prefetch(source, root.tensor.axis(kept - 1), 1, scheduler.where);
      return;
    }
  }
}

// Short rows that data picks out of a large table, as in an embedding.
void prefetch_picked_rows(const Scheduler& scheduler, const StagePlan& root) {
  const Caches& caches = scheduler.target.caches;
  const int last = last_long_axis(root.tensor);
  if (last < 1 || root.data->position_of(root.formula.axes[last - 1]) != static_cast<size_t>(last - 1)) return;
  const Axis &row = root.formula.axes[last - 1], &column = root.formula.axes[last];
  const int64_t row_bytes = root.tensor.shape()[last].as_int().value_or(0) * byte_size(root.tensor.dtype());
  if (row_bytes < caches.line_bytes || row_bytes > 32 * caches.line_bytes) return;
  if (!is_rolled(root.data->leaves[last - 1].kind)) return;
  for (const Expr& read : root.reads) {
    const Tensor table = tensor_of(read);
    const std::vector<Expr> indices = indices_of(read);
    const auto picks = [&](const Expr& index) { return index->has_data && uses(index, row) && !uses(index, column); };
    if (table->formula.is_input() && bytes_in(table) > static_cast<double>(caches.l2_bytes) &&
        std::ranges::any_of(indices, picks) && indices.back().same_as(column)) {
      const auto rows = static_cast<int64_t>(root.iterations(root.tensor.rank()));
      scheduler.s[root.tensor].prefetch(table, row, std::max<int64_t>(rows_ahead / std::max<int64_t>(rows, 1), 1),
                                        scheduler.where);
      return;
    }
  }
}

// How often each loop of a stage runs.
std::vector<int64_t> extents_of_loops(const StageData& stage) {
  ExprMap extents;
  for (size_t d = 0; d < stage.formula.axes.size(); ++d) extents[stage.formula.axes[d]] = stage.definition->shape[d];
  for (const ReduceRange& range : stage.formula.ranges()) extents[range.axis] = range.extent();
  return estimated_loop_extents(stage, extents);
}

// Whether it goes once through a large constant of narrow numbers, of which a byte may hold two.
bool streams_narrow_weights(const Expr& read, const StagePlan& reader, const GraphPlan& plan) {
  const Tensor weights = tensor_of(read);
  return plan.of(weights).is_constant && byte_size(weights.dtype()) < 4 &&
         bytes_in(weights) > static_cast<double>(plan.target.caches.l1_bytes) &&
         reader.iterations() <= 2 * estimated_elements(weights) &&
         std::ranges::none_of(indices_of(read), [](const Expr& index) { return index->has_data; });
}

// The stage of a reduction, or that of the partial sums which have taken over its work.
const StageData& stage_with_the_terms(const StageData& stage, const Scheduler& scheduler) {
  const std::vector<Tensor> sources = stage.formula.sources();
  const bool has_partial_sums = sources.size() == 1 && !scheduler.plan.find(sources[0]);
  return has_partial_sums ? stage_with_the_terms(scheduler.s->stage_of(sources[0]), scheduler) : stage;
}

// The weights of a matrix times a vector come from memory. If they are narrow, the work on each line is so long that
// the core asks for too few at a time. The loop across the lanes is the one that leads to new rows.
void prefetch_narrow_weights(const Scheduler& scheduler, const StagePlan& root, const StagePlan& reader) {
  if (!sums_products(reader) || !std::ranges::all_of(root.formula.ranges(), is_fixed_range)) return;
  const auto read = std::ranges::find_if(
      reader.reads, [&](const Expr& each) { return streams_narrow_weights(each, reader, scheduler.plan); });
  if (read == reader.reads.end()) return;

  const StageData& stage = stage_with_the_terms(*root.data, scheduler);
  const std::vector<int64_t> extents = extents_of_loops(stage);
  double bytes = bytes_in(tensor_of(*read)), bytes_per_step = 0;
  Axis steps;
  for (size_t k = 0; k < extents.size(); ++k) {
    const Leaf& leaf = stage.leaves[k];
    bytes /= static_cast<double>(std::max<int64_t>(extents[k], 1));
    // A loop of two might only take each weight twice.
    if (leaf.reduces == stage.leaves.back().reduces || !is_rolled(leaf.kind) || extents[k] <= 2) continue;
    steps = leaf.axis;
    bytes_per_step = bytes;
  }
  if (!steps.defined() || bytes_per_step < static_cast<double>(scheduler.target.caches.line_bytes) / 4) return;
  scheduler.s[stage.tensor()].prefetch(tensor_of(*read), steps, std::llround(std::ceil(bytes_ahead / bytes_per_step)),
                                       scheduler.where);
}

}  // namespace

void schedule_prefetches(const Scheduler& scheduler, const StagePlan& root, const SizedLoops& outer) {
  if (root.place != StagePlan::Place::root || !root.in_blocks.empty() || !root.in_bands.empty()) return;
  if (root.tile) {
    if (root.tile->depth == 0) prefetch_next_tile(scheduler, root, outer);
  } else if (root.attached.empty()) {
    prefetch_picked_rows(scheduler, root);
    prefetch_narrow_weights(scheduler, root, root);
  } else if (root.attached[0]->place == StagePlan::Place::in_steps) {
    prefetch_narrow_weights(scheduler, root, *root.attached[0]);
  } else if (root.attached[0]->place == StagePlan::Place::in_rows) {
    prefetch_next_row(scheduler, root, static_cast<int>(outer.size()));
  }
}

}  // namespace taut::detail
