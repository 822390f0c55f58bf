// A schedule in two steps. A GraphPlan says where each stage is computed. Then each root stage, with all that is
// attached to it, gets the loops that the cost model finds cheapest: a tile of registers if it is a contraction or
// follows one, and otherwise a Nesting.
#include <taut/auto_schedule.h>

#include "autoschedule/estimates.h"
#include "autoschedule/gpu/rules.h"
#include "autoschedule/scheduler.h"
#include "autoschedule/search/kept_results.h"
#include "runtime/float_settings.h"
#include "schedule/trace.h"

namespace taut {

using namespace detail;

namespace {

double work_of(const StagePlan& root) {
  double work = root.iterations() * (root.cost + 1);
  for (const StagePlan* producer : root.attached) work += producer->iterations() * (producer->cost + 1);
  for (const StagePlan* producer : root.in_blocks) work += work_of(*producer);
  for (const StagePlan* producer : root.in_bands) work += work_of(*producer);
  return work;
}

// The short batch loops of a contraction, such as 6 x 6, as one. Threads further in would meet again for each batch.
SizedLoops with_batches_fused(const Scheduler& scheduler, const StagePlan& root, SizedLoops outer) {
  SizedLoops batches;
  int64_t count = 1;
  for (const SizedLoop& loop : outer) {
    const auto own = std::ranges::find_if(root.formula.axes, [&](const Axis& axis) { return axis.same_as(loop.axis); });
    const bool is_fixed =
        own != root.formula.axes.end() && root.tensor.shape()[own - root.formula.axes.begin()].as_int();
    if (!is_fixed || loop.extent >= enough_tasks || count >= enough_tasks) break;
    batches.push_back(loop);
    count *= loop.extent;
  }
  if (!root.tile || !root.in_blocks.empty() || count < enough_tasks) return outer;
  return {{scheduler.fuse(root.tensor, batches), count}};
}

// Takes the loop with which it ends soonest. One further in may have more iterations to share, but the threads must
// meet again each time that it runs.
void share_among_threads(const Scheduler& scheduler, const StagePlan& root, const SizedLoops& loops) {
  constexpr double work_of_a_meeting = least_parallel_work / 4;
  const double work = work_of(root);
  if (work < least_parallel_work) return;
  Axis best;
  double least_time = work, meetings = 1;
  for (const SizedLoop& loop : with_batches_fused(scheduler, root, loops)) {
    const auto tasks = static_cast<double>(std::clamp<int64_t>(loop.extent, 1, enough_tasks));
    if (const double time = (work / tasks) + (meetings * work_of_a_meeting); time < least_time) {
      best = loop.axis;
      least_time = time;
    }
    meetings *= static_cast<double>(loop.extent);
  }
  if (best.defined()) scheduler.s[root.tensor].parallel(best, scheduler.where);
}

// A streaming store saves reading the line first, but only if whole lines are written at once and none is wanted soon.
// The rows of a transpose or of an unrolled stencil take turns, and lookups in a table are slow to fill a line.
bool is_worth_streaming(const StagePlan& root, const Target& target) {
  if (!is_far_output(root) || !root.data->writes_vectors()) return false;
  if (root.tile) return false;
  const Axis& lanes = root.formula.axes[last_long_axis(root.tensor)];
  const auto is_looked_up = [&](const Expr& read) {
    return std::ranges::any_of(indices_of(read),
                               [&](const Expr& index) { return index->has_data && uses(index, lanes); });
  };
  const bool takes_turns = std::ranges::count(root.data->leaves, LoopKind::unrolled, &Leaf::kind) > 0;
  return std::ranges::none_of(root.reads, is_looked_up) &&
         (!takes_turns || target.vector_bytes >= target.caches.line_bytes);
}

SizedLoops schedule_loops(Scheduler& scheduler, const StagePlan& root) {
  if (root.tile) return schedule_in_tiles(scheduler, root);
  return root.in_bands.empty() ? schedule_in_rows(scheduler, root) : schedule_in_bands(scheduler, root);
}

void schedule_root(Scheduler& scheduler, const StagePlan& root) {
  const SizedLoops outer = schedule_loops(scheduler, root);
  share_among_threads(scheduler, root, outer);
  schedule_prefetches(scheduler, root, outer);
  if (is_worth_streaming(root, scheduler.target)) scheduler.s[root.tensor].stream_stores(scheduler.where);
  if (root.place == StagePlan::Place::precomputed) scheduler.precomputed.push_back(root.tensor);
}

// Updates that differ in an axis which is itself an index never meet, so threads or lanes may take them.
void schedule_scatter(const Scheduler& scheduler, const StagePlan& stage) {
  const SizedLoops loops = reduction_loops(stage);
  const std::vector<Leaf> leaves = stage.data->leaves;
  if (loops.empty() || !std::ranges::all_of(stage.formula.ranges(), is_fixed_range) || stage.calls_extern()) return;
  const Stage handle = scheduler.s[stage.tensor];
  const bool has_lanes = !leaves.back().reduces && loops.back().extent > 1 && stage.nodes <= most_repeated_nodes;
  if (has_lanes) {
    const int64_t lanes = scheduler.target.lanes(stage.tensor.dtype());
    handle.vectorize(scheduler.split(stage.tensor, loops.back(), lanes).second, scheduler.where);
  }
  double updates = 1;
  for (const SizedLoop& loop : loops) updates *= static_cast<double>(loop.extent);
  if (!leaves[0].reduces && updates >= least_parallel_work) handle.parallel(handle.loops()[0], scheduler.where);
}

// Whether the turns of a cycle read it, together all over. Slots for each turn would take long to find, and save
// nothing.
bool is_read_in_cycles(const StagePlan& stage) {
  double reads = 0;
  for (const StagePlan::Use& use : stage.uses) {
    if (use.reader->phases.empty() ||
        std::ranges::any_of(indices_of(use.read), [](const Expr& e) { return e->has_data; })) {
      return false;
    }
    reads += use.reader->iterations();
  }
  return stage.uses.size() > 2 && reads >= 2 * estimated_elements(stage.tensor);
}

}  // namespace

void detail::schedule_free_stages(Schedule& s, const Target& target, Precomputation& ahead, Location where) {
  if (target.device != Device::cpu) return schedule_for_gpu(s, target, ahead, where);
  const GraphPlan plan(*s.shared(), target);
  Scheduler scheduler{s, plan, target, where};
  for (const StagePlan& stage : plan.stages) {
    if (stage.is_free && stage.place == StagePlan::Place::inlined) s[stage.tensor].compute_inline(where);
    const bool is_stored = stage.place == StagePlan::Place::root || stage.host != nullptr;
    if (stage.is_free && is_stored && !stage.is_pinned && !stage.is_constant && is_read_in_cycles(stage)) {
      s[stage.tensor].keep_box(where);
    }
  }
  for (const StagePlan& stage : plan.stages) {
    const bool is_root = stage.place != StagePlan::Place::inlined && !stage.host && !stage.is_in_blocks;
    if (stage.is_free && is_root) schedule_root(scheduler, stage);
    if (stage.is_free_scatter) schedule_scatter(scheduler, stage);
  }
  if (!scheduler.precomputed.empty()) precompute_stages(s, scheduler.precomputed, ahead, where);
}

std::string auto_schedule(Schedule& schedule, const AutoScheduleOptions& options, Location where) {
  const DefaultFloatSettings default_floats;  // Costs are doubles, and a rounding mode must not break a tie.
  Target target = find_target(options.cpu, where);
  target.device = options.device;
  const size_t earlier_directives = schedule->instructions.size();
  Precomputation ahead{.cached = options.cached};
  const bool is_for_this_cpu = options.device == Device::cpu && (options.cpu.empty() || options.cpu == "native");
  if (!options.tuned || !is_for_this_cpu || !apply_kept_result(schedule, options.threads, ahead, where)) {
    change_all_or_nothing(schedule, [&](Schedule& draft) { schedule_free_stages(draft, target, ahead, where); });
  }
  return cpp_block(*schedule.trace().shared(), earlier_directives);
}

}  // namespace taut
