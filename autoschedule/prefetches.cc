// The hardware fetches ahead along a few dense streams, and only while they are being read. These are the cases that
// it misses. The panels of a contraction's weights are one more, in contractions.cc.
#include <ranges>

#include "autoschedule/cost_model.h"
#include "autoschedule/estimates.h"
#include "autoschedule/scheduler.h"

namespace taut::detail {
namespace {

// About this many rows of a table are on their way at once.
constexpr int64_t rows_ahead = 8;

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

}  // namespace

void add_prefetches(const Scheduler& scheduler, const StagePlan& root, const SizedLoops& outer) {
  if (root.place != StagePlan::Place::root || !root.in_blocks.empty() || !root.in_bands.empty()) return;
  if (root.tile) {
    if (root.tile->depth == 0) prefetch_next_tile(scheduler, root, outer);
  } else if (root.attached.empty()) {
    prefetch_picked_rows(scheduler, root);
  } else if (root.attached[0]->place == StagePlan::Place::in_rows) {
    prefetch_next_row(scheduler, root, static_cast<int>(outer.size()));
  }
}

}  // namespace taut::detail
