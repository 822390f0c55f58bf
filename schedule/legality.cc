// Each check is named for what it requires, and its error quotes the line of the directive at fault.
#include "schedule/legality.h"

#include <fmt/format.h>

#include <ranges>

#include "runtime/refuse.h"
#include "schedule/accelerator_primitives.h"
#include "schedule/gpu_legality.h"
#include "schedule/loops.h"
#include "schedule/placement.h"
#include "schedule/rfactor.h"

namespace taut::detail {
namespace {

void check_declared_scopes_are_used(const ScheduleData& schedule, const std::vector<const StageData*>& order) {
  for (const auto& scope : schedule.scopes) {
    const auto is_in_it = [&](const StageData* stage) { return stage->storage.scope == scope.first; };
    if (!scope.first.empty() && std::ranges::any_of(order, is_in_it)) continue;
    refuse(scope.second.where, {.cause = fmt::format("no cache is in the scope \"{}\"", scope.first),
                                .hint = "spell it as in cache_read or cache_write"});
  }
}

// No directive is ignored in silence.
void check_inlined_stage_has_no_other_directive(const StageData& stage) {
  const std::optional<Location> unused = stage.loops_changed ? stage.loops_changed : stage.storage_changed;
  if (!stage.is_inlined() || !unused) return;
  refuse(*unused,
         {.cause = fmt::format("{} is inlined on line {}, so it has no loops and no storage for this directive",
                               stage.name(), stage.computed.where.line()),
          .hint = "drop one of the two"});
}

// `stage` is the extern stage itself, or one of its inputs.
void check_extern_gets_a_dense_array(const StageData& user, const StageData& stage) {
  if (stage.layout_changed && !user.formula.takes_windows()) {
    refuse(*stage.layout_changed,
           {.cause = fmt::format("the extern stage {} takes {} as a dense row-major array", user.name(), stage.name()),
            .hint = "drop this directive, or give it to a cache_read that only other stages read"});
  }
  if (stage.is_inlined()) {
    refuse(stage.computed.where,
           {.cause = fmt::format("{0}.compute_inline(): the extern stage {1} takes {0} as an array", stage.name(),
                                 user.name()),
            .hint = "leave it at root"});
  }
}

void check_extern_gets_dense_arrays(const ScheduleData& schedule, const StageData& stage) {
  const auto* call = stage.formula.as<Formula::Extern>();
  if (!call) return;
  check_extern_gets_a_dense_array(stage, stage);
  for (const Tensor& input : call->inputs) check_extern_gets_a_dense_array(stage, schedule.stage_of(input));
}

// Lanes run in step, so a loop inside them is one that all lanes take together.
void check_vector_holds_no_concurrent_loop(const StageData& stage, const Leaf& vector, const Leaf& inner) {
  if (!is_concurrent(inner.kind)) return;
  const std::string cause = fmt::format("it is inside the vectorized loop {}", vector.axis.name());
  if (is_threaded(inner.kind)) refuse_mark(stage, inner, cause, "reorder them");
  const auto innermost = std::ranges::find(std::views::reverse(stage.leaves), LoopKind::vectorized, &Leaf::kind);
  std::string hint = fmt::format("vectorize only {}", innermost->axis.name());
  const bool are_neighbours = &inner == &vector + 1;
  if (are_neighbours && inner.reduces == vector.reduces && &inner == &*innermost) {
    hint += fmt::format(", or mark neither: fuse {} and {}, and vectorize the fused loop", vector.axis.name(),
                        inner.axis.name());
  }
  refuse_mark(stage, inner, cause, hint);
}

// With a reduction loop inside the lanes, lane 0 takes in its second value before lane 1 takes in its first.
void check_lanes_keep_reduction_order(const StageData& stage, const Leaf& vector, const Leaf& inner) {
  if (!vector.reduces || !inner.reduces || stage.formula.combiner().algebra == Algebra::commutative) return;
  refuse_mark(stage, vector, "its reducer is not declared commutative, and its lanes would not be neighbours",
              "vectorize the innermost reduction loop instead");
}

// Iterations that update one element may run at once only as lanes, which each get a state of their own.
void check_concurrent_updates_do_not_race(const StageData& stage, const Leaf& loop) {
  if (!loop.reduces || !is_concurrent(loop.kind)) return;
  if (is_on_gpu(loop.kind) && !stage.formula.is<Formula::Scan>()) return check_gpu_can_merge_updates(stage, loop);
  if (stage.formula.is<Formula::Scatter>()) {
    refuse_mark(stage, loop, "two of its updates may write one element",
                "leave it serial; mark only a loop whose axis is itself one of the indices");
  }
  if (loop.kind != LoopKind::vectorized && !stage.formula.is<Formula::Scan>()) {
    refuse_mark(stage, loop, "it is a reduction loop, so threads would race",
                objection_to_rfactor(stage, loop.axis)
                    ? "leave it serial; only a loop that does not reduce can be parallel"
                    : "use rfactor, and make the partial's first axis parallel");
  }
  if (stage.formula.combiner().algebra == Algebra::sequential) {
    refuse_mark(stage, loop, "its reducer is not declared associative", "give the Reducer an Algebra, if it has one");
  }
}

// Each element of a scan depends on the order of the steps, whatever the algebra is.
void check_scan_keeps_its_order(const StageData& stage) {
  if (!stage.formula.is<Formula::Scan>()) return;
  if (!keeps_reduction_order(stage)) {
    refuse(stage.loops_changed.value_or(stage.definition->where),
           {fmt::format("the loops along the axis of the scan {} are out of order", stage.name()),
            stage.describe_loops(), "keep the outer loop of each split outside the inner one"});
  }
  std::vector<Leaf> steps;
  std::ranges::copy_if(stage.leaves, std::back_inserter(steps), &Leaf::reduces);
  for (const Leaf& loop : steps) {
    if (loop.kind == LoopKind::vectorized && &loop != &steps.back()) {
      refuse_mark(stage, loop, "its lanes would not be neighbours in the scan", "mark the innermost loop of that axis");
    }
    if (is_threaded(loop.kind) && &loop != &steps.front()) {
      refuse_mark(stage, loop, "threads can share only the blocks of a whole scan",
                  "mark the outermost loop of that axis");
    }
  }
}

// A parallel scan goes through its values twice.
void check_parallel_scan_holds_no_stage(const ScheduleData& schedule, const StageData& stage) {
  const auto blocks = std::ranges::find_if(stage.leaves, &Leaf::reduces);
  if (!stage.formula.is<Formula::Scan>() || !is_threaded(blocks->kind)) return;
  for (const Leaf& leaf : std::span(blocks, stage.leaves.end())) {
    const auto is_here = [&](const Definition* producer) {
      const Placement& placement = schedule.stages.at(producer).computed.value;
      return placement.stage == stage.definition.get() && placement.loop.same_as(leaf.axis);
    };
    if (std::ranges::none_of(stage.attached, is_here)) continue;
    refuse_mark(stage, *blocks, fmt::format("it runs twice, and a stage is computed at {}", leaf.axis.name()),
                "compute that stage outside this loop");
  }
}

void check_loop_kinds(const StageData& stage) {
  const Leaf* vector = nullptr;  // The vectorized loop around the present one.
  for (const Leaf& loop : stage.leaves) {
    check_concurrent_updates_do_not_race(stage, loop);
    if (vector) {
      check_vector_holds_no_concurrent_loop(stage, *vector, loop);
      check_lanes_keep_reduction_order(stage, *vector, loop);
    }
    if (loop.kind == LoopKind::vectorized) vector = &loop;
  }
}

void check_streamed_stage_writes_vectors(const StageData& stage) {
  if (!stage.storage.streamed || stage.writes_vectors()) return;
  const bool lanes_are_taken = std::ranges::count(stage.leaves, LoopKind::vectorized, &Leaf::kind) > 0;
  const char* hint = stage.formula.axes.empty() || lanes_are_taken
                         ? "drop this directive"
                         : "split its innermost axis, and vectorize the inner loop";
  refuse(*stage.storage.streamed,
         {fmt::format("{0}.stream_stores(): only vectors can be streamed, and {0} writes none", stage.name()),
          stage.describe_loops(), hint});
}

void check_algebra_allows_loop_order(const StageData& stage) {
  if (stage.formula.ranges().empty() || stage.formula.combiner().algebra == Algebra::commutative) return;
  if (keeps_reduction_order(stage)) return;
  Location where = stage.loops_changed.value_or(stage.definition->where);
  for (const Leaf& leaf : stage.leaves) {
    if (leaf.reduces && leaf.moved.is_known()) where = leaf.moved;
  }
  refuse(where,
         {fmt::format("the reduction loops of {} are out of order, and it is not declared commutative", stage.name()),
          stage.describe_loops(), "keep them in the order of the definition, or declare Algebra::commutative"});
}

}  // namespace

void refuse_mark(const StageData& stage, const Leaf& loop, const std::string& cause, const std::string& hint) {
  refuse(loop.marked,
         {fmt::format("{}.{} cannot be {}: {}", stage.name(), loop.axis.name(), kind_name(loop.kind), cause),
          stage.describe_loops(), hint});
}

void check_legality(const ScheduleData& schedule, const std::vector<const StageData*>& order) {
  check_declared_scopes_are_used(schedule, order);
  PlacementChecker placements(schedule);
  for (const StageData* stage : std::views::reverse(order)) {
    placements.check(*stage);
    check_inlined_stage_has_no_other_directive(*stage);
    check_extern_gets_dense_arrays(schedule, *stage);
    check_scan_keeps_its_order(*stage);
    check_accelerator_directives(schedule, *stage);
    check_loop_kinds(*stage);
    check_gpu_loops(*stage);
    check_parallel_scan_holds_no_stage(schedule, *stage);
    check_streamed_stage_writes_vectors(*stage);
    check_algebra_allows_loop_order(*stage);
  }
}

}  // namespace taut::detail
