// Computes the large stages of a stencil pipeline a few rows at a time, so that they never leave the cache:
//
//   for y: A(y) = ...                        for strip of 128 rows:     which threads share
//   for y: B(y) = A(y) + A(y + 1)    becomes   for band of 8 rows:
//                                                the rows of A that the last band did not leave, and then those of B
//
// Through a transpose, a band is a few columns. So a scan along each row can run in the lanes of a band.
#include <ranges>

#include "autoschedule/estimates.h"
#include "autoschedule/scheduler.h"

namespace taut::detail {
namespace {

constexpr int64_t band_rows = 8, strip_rows = 128, least_rows = 4 * band_rows;
constexpr int64_t steps_at_once = 32;
constexpr double most_taps = 49;
constexpr size_t most_stages_in_bands = 6;

bool may_have_bands(const StagePlan& stage) {
  return stage.is_free && stage.place == StagePlan::Place::root && !stage.tile && !stage.is_in_blocks &&
         stage.attached.empty() && stage.iterations(stage.tensor.rank()) <= most_taps;
}

// The first long axis, if the stage goes down it and has more inside.
std::optional<int> row_axis_of(const StagePlan& stage, const GraphPlan& plan) {
  int64_t planes = 1;
  for (int d = 0; d < last_long_axis(stage.tensor) && planes <= most_planes && !stage.scan(); ++d) {
    const int64_t extent = estimate(stage.tensor.shape()[d]);
    if (extent >= least_rows) return plan.ranking_of(stage).best_down(d) ? std::optional(d) : std::nullopt;
    planes *= extent;
  }
  return {};
}

// The axis that a read goes along as the reader goes down its own rows, if it does so in no other way.
std::optional<int> axis_along_rows(const StagePlan::Use& use) {
  const Axis& row = use.reader->formula.axes[use.reader->band_axis];
  const std::vector<Expr> indices = indices_of(use.read);
  const auto moves = [&](const Expr& e) { return uses(e, row) || e->has_data; };
  if (std::ranges::count_if(indices, moves) != 1) return {};
  const auto index = std::ranges::find_if(indices, moves);
  std::vector<Expr> allowed{row};
  for (const ReduceRange& range : use.reader->formula.ranges()) allowed.push_back(range.axis);
  const auto is_irregular = [](const Expr& e) { return e->has_data || e->op == Op::mod || e->op == Op::select; };
  if (other_variable(*index, allowed) != nullptr || std::ranges::any_of(post_order({*index}), is_irregular)) return {};
  return index - indices.begin();
}

// Whether its bands are columns, which cannot slide, and so must not overlap.
bool goes_across(const StagePlan& stage, int axis) {
  const auto is_plain = [&](const StagePlan::Use& use) { return indices_of(use.read)[axis]->op == Op::variable; };
  return axis == last_long_axis(stage.tensor) && (!stage.scan() || stage.scan()->axis != axis) &&
         std::ranges::all_of(stage.uses, is_plain);
}

// The work of one band of columns. The stages around it hold only those too.
Workload narrowed(Workload work, int axis, int64_t columns) {
  const int64_t all = std::exchange(work.axes[axis].extent, columns);
  for (Stream& stream : work.streams) {
    if (stream.along[axis].distance != 1) continue;
    for (Motion& motion : stream.along) {
      if (motion.distance % all == 0) motion.distance = motion.distance / all * columns;
    }
  }
  return work;
}

bool has_bands_across(const StagePlan* stage) { return stage->band_axis == last_long_axis(stage->tensor); }

// The loop of a scan in whose steps a member is computed, if that alone reads it, step for step. It then stays in the
// nearest cache.
std::optional<Axis> steps_that_read(const StagePlan& stage, const Scheduler& scheduler) {
  const auto& [reader, read] = stage.uses[0];
  if (stage.uses.size() > 1 || !stage.is_map() || !reader->scan() || !has_bands_across(&stage)) return {};
  const Axis& steps = reader->formula.axes[reader->scan()->axis];
  const std::optional<size_t> position = reader->data->position_of(steps);
  if (!contains(indices_of(read), Expr(steps)) || !position ||
      reader->data->leaves[*position].kind != LoopKind::serial) {
    return {};
  }
  return scheduler.s[reader->tensor].split(steps, steps_at_once, {}, scheduler.where).first;
}

// Whether each plane of the root needs only the same plane of the others. A band of one plane then takes less cache.
bool has_separate_planes(const StagePlan& root) {
  const auto keeps_planes = [&](const StagePlan::Use& use) {
    const std::vector<Expr> indices = indices_of(use.read);
    return std::ssize(indices) > root.band_axis && use.reader->tensor.rank() > root.band_axis &&
           std::equal(indices.begin(), indices.begin() + root.band_axis, use.reader->formula.axes.begin(),
                      [](const Expr& index, const Axis& axis) { return index.same_as(axis); });
  };
  return std::ranges::all_of(root.in_bands, [&](const StagePlan* stage) {
    return stage->band_axis >= root.band_axis && std::ranges::all_of(stage->uses, keeps_planes);
  });
}

}  // namespace

void choose_bands(GraphPlan& plan) {
  std::unordered_map<const StagePlan*, StagePlan*> roots;  // Of each stage that has a band axis.
  for (StagePlan& stage : std::views::reverse(plan.stages)) {
    if (!may_have_bands(stage)) continue;
    const auto root_of = [&](const StagePlan::Use& use) {
      return roots.contains(use.reader) ? roots.at(use.reader) : nullptr;
    };
    StagePlan* root = stage.uses.empty() ? nullptr : root_of(stage.uses[0]);
    const std::optional<int> own_axis = row_axis_of(stage, plan);
    const int axis = root ? axis_along_rows(stage.uses[0]).value_or(-1) : -1;
    const auto is_in_step = [&](const StagePlan::Use& use) {
      return root_of(use) == root && axis_along_rows(use) == axis;
    };
    const bool is_large = estimated_elements(stage.tensor) * stage.tensor->bytes_per_element() >
                          static_cast<double>(plan.target.caches.l2_bytes);
    if (axis >= 0 && is_large && !stage.is_pinned && !stage.is_constant &&
        root->in_bands.size() < most_stages_in_bands && std::ranges::all_of(stage.uses, is_in_step) &&
        (axis == own_axis || goes_across(stage, axis))) {
      root->in_bands.push_back(&stage);
      stage.is_in_blocks = true;
      stage.band_axis = axis;
      roots[&stage] = root;
    } else if (own_axis) {
      stage.band_axis = *own_axis;
      roots[&stage] = &stage;
    }
  }
}

SizedLoops schedule_in_bands(const Scheduler& scheduler, const StagePlan& root) {
  const Stage host = scheduler.s[root.tensor];
  const int position = root.band_axis;
  const SizedLoops outer = schedule_as(scheduler, root, *scheduler.plan.ranking_of(root).best_down(position));
  const SizedLoop& rows = outer[position];
  const int64_t all_rows = estimate(root.tensor.shape()[root.band_axis]);
  const int64_t rows_per_step = (all_rows + rows.extent - 1) / rows.extent;
  const int64_t height = std::ranges::any_of(root.in_bands, has_bands_across)
                             ? std::max(band_rows, scheduler.target.lanes(root.tensor.dtype()))
                             : band_rows;
  const auto [bands, in_band] = scheduler.split(root.tensor, rows, std::max<int64_t>(height / rows_per_step, 1));
  const auto [strips, band] =
      scheduler.split(root.tensor, bands,
                      std::max<int64_t>(std::clamp(all_rows / enough_tasks, 2 * band_rows, strip_rows) / height, 1));
  std::vector<Axis> order = axes_of({outer.begin(), outer.begin() + position}, {in_band});
  order.insert(order.begin(), strips.axis);
  const auto bands_loop = order.insert(has_separate_planes(root) ? order.end() - 1 : order.begin() + 1, band);
  const Axis& around_bands = bands_loop[-1];
  host.reorder(order, scheduler.where);
  for (const StagePlan* stage : root.in_bands) {
    const Stage member = scheduler.s[stage->tensor].keep_box(scheduler.where);
    const std::optional<Axis> steps = steps_that_read(*stage, scheduler);
    member.compute_at(steps ? scheduler.s[stage->uses[0].reader->tensor] : host, steps.value_or(band), scheduler.where);
    const Ranking& ranking = scheduler.plan.ranking_of(*stage);
    if (has_bands_across(stage)) {
      schedule_as(scheduler, *stage,
                  scheduler.plan.ranking_of(narrowed(ranking.work, stage->band_axis, height)).best());
    } else {
      schedule_as(scheduler, *stage, *ranking.best_down(stage->band_axis));
      member.store_at(host, around_bands, scheduler.where);
    }
  }
  return {strips};
}

}  // namespace taut::detail
