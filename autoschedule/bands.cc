// Computes the large stages of a stencil pipeline a few rows at a time, so that they never leave the cache:
//
//   for y: A(y) = ...                        for strip of 128 rows:     which threads share
//   for y: B(y) = A(y) + A(y + 1)    becomes   for band of 8 rows:
//                                                the rows of A that the last band did not leave, and then those of B
#include <ranges>

#include "autoschedule/estimates.h"
#include "autoschedule/scheduler.h"

namespace taut::detail {
namespace {

constexpr int64_t band_rows = 8, strip_rows = 128, least_rows = 4 * band_rows;
constexpr int64_t most_planes = 8;  // Such as colours, which may all be made of one row.
constexpr double most_taps = 49;
constexpr size_t most_stages_in_bands = 6;

// The first long axis, if the stage goes down it and has more inside.
std::optional<int> row_axis_of(const StagePlan& stage, const GraphPlan& plan) {
  if (!stage.is_free || stage.place != StagePlan::Place::root || stage.tile || stage.is_in_blocks ||
      !stage.attached.empty() || stage.scan() || stage.iterations(stage.tensor.rank()) > most_taps) {
    return {};
  }
  int64_t planes = 1;
  for (int d = 0; d < last_long_axis(stage.tensor); ++d) {
    const int64_t extent = estimate(stage.tensor.shape()[d]);
    if (extent >= least_rows) return plan.ranking_of(stage).best_down(d) ? std::optional(d) : std::nullopt;
    planes *= extent;
    if (planes > most_planes) break;
  }
  return {};
}

// Whether the read goes down the stage's rows as the reader goes down its own, and in no other way.
bool follows_rows(const StagePlan::Use& use, int row_axis, int readers_row_axis) {
  const Axis& row = use.reader->formula.axes[readers_row_axis];
  const std::vector<Expr> indices = indices_of(use.read);
  std::vector<Expr> allowed{row};
  for (const ReduceRange& range : use.reader->formula.ranges()) allowed.push_back(range.axis);
  const Expr& index = indices[row_axis];
  const auto is_irregular = [](const Expr& e) { return e->has_data || e->op == Op::mod || e->op == Op::select; };
  return uses(index, row) && other_variable(index, allowed) == nullptr &&
         std::ranges::none_of(post_order({index}), is_irregular) &&
         std::ranges::count_if(indices, [&](const Expr& e) { return uses(e, row) || e->has_data; }) == 1;
}

}  // namespace

void choose_bands(GraphPlan& plan) {
  std::unordered_map<const StagePlan*, std::pair<StagePlan*, int>> members;  // Each with its root and its row axis.
  for (StagePlan& stage : std::views::reverse(plan.stages)) {
    const std::optional<int> row_axis = row_axis_of(stage, plan);
    if (!row_axis) continue;
    stage.band_axis = *row_axis;
    const auto first = stage.uses.empty() ? members.end() : members.find(stage.uses[0].reader);
    StagePlan* root = first == members.end() ? nullptr : first->second.first;
    const auto is_in_step = [&](const StagePlan::Use& use) {
      const auto reader = members.find(use.reader);
      return reader != members.end() && reader->second.first == root &&
             follows_rows(use, *row_axis, reader->second.second);
    };
    const bool is_large = estimated_elements(stage.tensor) * stage.tensor->bytes_per_element() >
                          static_cast<double>(plan.target.caches.l2_bytes);
    if (root && is_large && !stage.is_pinned && !stage.is_constant && root->in_bands.size() < most_stages_in_bands &&
        std::ranges::all_of(stage.uses, is_in_step)) {
      root->in_bands.push_back(&stage);
      stage.is_in_blocks = true;
    }
    members[&stage] = {stage.is_in_blocks ? root : &stage, *row_axis};
  }
}

SizedLoops schedule_in_bands(const Scheduler& scheduler, const StagePlan& root) {
  const Stage host = scheduler.s[root.tensor];
  const int position = root.band_axis;
  const SizedLoops outer = schedule_as(scheduler, root, *scheduler.plan.ranking_of(root).best_down(position));
  const SizedLoop& rows = outer[position];
  const int64_t all_rows = estimate(root.tensor.shape()[root.band_axis]);
  const int64_t rows_per_step = (all_rows + rows.extent - 1) / rows.extent;
  const auto [bands, in_band] = scheduler.split(root.tensor, rows, std::max<int64_t>(band_rows / rows_per_step, 1));
  const auto [strips, band] =
      scheduler.split(root.tensor, bands, std::clamp(all_rows / enough_tasks, 2 * band_rows, strip_rows) / band_rows);
  std::vector<Axis> order = axes_of({outer.begin(), outer.begin() + position}, {in_band});
  order.insert(order.begin(), {strips.axis, band});
  host.reorder(order, scheduler.where);
  for (const StagePlan* stage : root.in_bands) {
    schedule_as(scheduler, *stage, *scheduler.plan.ranking_of(*stage).best_down(stage->band_axis));
    scheduler.s[stage->tensor]
        .compute_at(host, band, scheduler.where)
        .store_at(host, strips.axis, scheduler.where)
        .keep_box(scheduler.where);
  }
  return {strips};
}

}  // namespace taut::detail
