#include "schedule/gpu_legality.h"

#include <fmt/format.h>

#include "schedule/legality.h"
#include "schedule/rfactor.h"

namespace taut::detail {
namespace {

// Loops of one kind become one loop, so nothing may stand between them.
void check_follows_its_kind(const StageData& stage, const Leaf& loop, const Leaf& outer) {
  if (outer.kind == LoopKind::gpu_threads && loop.kind == LoopKind::gpu_blocks) {
    refuse_mark(stage, loop, fmt::format("it is inside {}, which is gpu_threads", outer.axis.name()),
                "reorder them, so that blocks are outside threads");
  }
  if (outer.kind != loop.kind) return;
  if ((&loop)[-1].kind != loop.kind) {
    refuse_mark(stage, loop, fmt::format("{} stands between it and {}", (&loop)[-1].axis.name(), outer.axis.name()),
                "reorder the loops, so that those of one kind are neighbours");
  }
  if (stage.formula.is<Formula::Scan>() && (loop.reduces || outer.reduces)) {
    refuse_mark(stage, loop, fmt::format("so is {}, and one of the two runs along the scan", outer.axis.name()),
                "give the scan's own axis to threads, and the others to blocks");
  }
  if (stage.formula.is<Formula::Reduction>() && loop.reduces && outer.reduces) {
    refuse_mark(stage, loop, fmt::format("so is {}, and both reduce", outer.axis.name()),
                "fuse the two, and mark the fused loop");
  }
}

void check_scatter_can_be_atomic(const StageData& stage, const Leaf& loop) {
  const Combiner& combiner = stage.formula.combiner();
  const char* hint = "leave it serial; mark only a loop whose axis is itself one of the indices";
  if (combiner.algebra != Algebra::commutative) {
    refuse_mark(stage, loop, "two of its updates may write one element, and their order matters", hint);
  }
  if (combiner.state.size() != 1 || byte_size(combiner.state[0]->type) < 4) {
    refuse_mark(stage, loop, "two of its updates may write one element, and an atomic update takes 4 or 8 bytes", hint);
  }
}

}  // namespace

void check_gpu_loops(const StageData& stage) {
  for (const Leaf& loop : stage.leaves) {
    if (!is_on_gpu(loop.kind)) continue;
    for (const Leaf* outer = stage.leaves.data(); outer != &loop; ++outer) check_follows_its_kind(stage, loop, *outer);
  }
}

void check_gpu_can_merge_updates(const StageData& stage, const Leaf& loop) {
  if (stage.formula.is<Formula::Scatter>()) return check_scatter_can_be_atomic(stage, loop);
  const bool may_rfactor = !objection_to_rfactor(stage, loop.axis);
  const char* hint = may_rfactor ? "use rfactor, and mark the partial's first axis" : "leave it serial";
  if (loop.kind == LoopKind::gpu_blocks) refuse_mark(stage, loop, "it is a reduction loop, so blocks would race", hint);
  if (stage.formula.combiner().algebra != Algebra::commutative) {
    refuse_mark(stage, loop, "its reducer is not declared commutative", hint);
  }
  if (stage.tensorized) refuse_mark(stage, loop, "the warps of a tensorized stage cannot share its reduction", hint);
}

}  // namespace taut::detail
