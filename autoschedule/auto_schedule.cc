// A schedule by rule, in two steps. A GraphPlan says where each stage is computed. Then each root stage, with all that
// is attached to it, gets its loops: in tiles if it is a contraction or follows one, and otherwise in rows.
#include <taut/auto_schedule.h>

#include "autoschedule/estimates.h"
#include "autoschedule/scheduler.h"
#include "runtime/float_settings.h"
#include "schedule/trace.h"

namespace taut {

using namespace detail;

namespace {

// In additions. Less than this takes about as long as waking a thread.
constexpr double least_parallel_work = 1 << 18;
// What is larger than this comes from memory, and is not in a cache when the next kernel wants it.
constexpr double cache_bytes = 8 << 20;

double work_of(const StagePlan& root) {
  double work = root.iterations() * (root.cost + 1);
  for (const StagePlan* producer : root.attached) work += producer->iterations() * (producer->cost + 1);
  return work;
}

// Takes the outermost loop with enough iterations, or else the longest.
void share_among_threads(const Scheduler& scheduler, const StagePlan& root, const SizedLoops& outer) {
  const auto tasks = [](const SizedLoop& loop) { return std::min(loop.extent, enough_tasks); };
  const auto best = std::ranges::max_element(outer, {}, tasks);
  if (best == outer.end() || best->extent <= 1 || work_of(root) < least_parallel_work) return;
  scheduler.s[root.tensor].parallel(best->axis, scheduler.where);
}

// Whatever its sizes are.
bool exceeds_caches(const Tensor& tensor) {
  auto bytes = static_cast<double>(byte_size(tensor.dtype()));
  for (const Expr& extent : tensor.shape()) bytes *= static_cast<double>(extent.as_int().value_or(1));
  return bytes >= cache_bytes;
}

// A streaming store saves reading the line first, but only if whole lines are written and none is wanted soon.
bool is_worth_streaming(const StagePlan& root) {
  const bool writes_whole_lines =
      root.data->writes_vectors() && (!root.tile || root.tile->column_axis == last_long_axis(root.tensor));
  return root.data->is_output && root.uses.empty() && exceeds_caches(root.tensor) && writes_whole_lines;
}

void schedule_root(Scheduler& scheduler, const StagePlan& root) {
  const SizedLoops outer = root.tile ? schedule_in_tiles(scheduler, root) : schedule_in_rows(scheduler, root);
  share_among_threads(scheduler, root, outer);
  if (is_worth_streaming(root)) scheduler.s[root.tensor].stream_stores(scheduler.where);
  if (root.place == StagePlan::Place::precomputed) scheduler.precomputed.push_back(root.tensor);
}

void schedule_free_stages(Schedule& s, const Target& target, Location where) {
  const GraphPlan plan(*s.shared(), target);
  Scheduler scheduler{s, plan, target, where};
  for (const StagePlan& stage : plan.stages) {
    if (stage.is_free && stage.place == StagePlan::Place::inlined) s[stage.tensor].compute_inline(where);
  }
  for (const StagePlan& stage : plan.stages) {
    if (stage.is_free && stage.place != StagePlan::Place::inlined && !stage.host) schedule_root(scheduler, stage);
  }
  if (!scheduler.precomputed.empty()) s.precompute(scheduler.precomputed, where);
}

}  // namespace

std::string auto_schedule(Schedule& schedule, const AutoScheduleOptions& options, Location where) {
  const DefaultFloatSettings default_floats;  // Costs are doubles, and a rounding mode must not break a tie.
  const Target target = find_target(options.cpu, where);
  const size_t earlier_directives = schedule->instructions.size();
  change_all_or_nothing(schedule, [&](Schedule& draft) { schedule_free_stages(draft, target, where); });
  return cpp_block(*schedule.trace().shared(), earlier_directives);
}

}  // namespace taut
