// Writes a formula over the loops of its stage, and simplifies it with what those loops make known.
//
//   C(i) = sum(P(i + k), k < 3)    with i split by 8 becomes    for o in 0..4, j in 0..8, k in 0..3:
//                                                                 state = state + P(8 * o + j + k)
//
// nest_loops.cc makes the loops and guards. A NestCursor then goes down them, and notes each read that it meets, so
// that the read's producer can choose its region.
#include "bound/nest.h"

#include <fmt/format.h>

#include "bound/nest_cursor.h"
#include "bound/nest_loops.h"
#include "runtime/exhaustive.h"
#include "runtime/limits.h"
#include "runtime/refuse.h"
#include "schedule/legality.h"
#include "te/expr/print.h"
#include "te/tensor/guards.h"

namespace taut::detail {
namespace {

// An unrolled or vectorized loop needs a constant extent, and so does one over the threads of a block.
// `context` ends with the loop.
void check_extent(const Context& context, const StageData& stage) {
  const Loop& loop = context.loops.back();
  if (is_rolled(loop.kind) && loop.kind != LoopKind::gpu_threads) return;
  const auto refuse_because = [&](const std::string& cause, const std::string& hint) {
    refuse_mark(stage, stage.leaves[stage.position_of(loop.axis).value_or(0)], cause, hint);
  };
  if (loop.extent->op != Op::constant) {
    refuse_because(fmt::format("its extent {} is not a constant", loop.extent),
                   "split it by a small factor, and mark the inner loop instead");
  }

  const auto iterations_of = [&](LoopKind kind) {
    Wide count = 1;
    for (const Loop& around : context.loops) count *= around.kind == kind ? around.extent.as_int().value_or(1) : 1;
    return count;
  };
  if (const Wide copies = iterations_of(LoopKind::unrolled); copies > max_unrolled_statements) {
    refuse_because(fmt::format("that makes {} copies, above the limit of {}", copies, max_unrolled_statements),
                   "unroll fewer loops, or split one and unroll only its inner loop");
  }
  const Wide threads = iterations_of(LoopKind::gpu_threads) * (stage.uses_tensor_cores() ? warp_threads : 1);
  if (threads > max_block_threads) {
    refuse_because(fmt::format("that makes {} threads, and a block has at most {}", threads, max_block_threads),
                   "split it, and give only the inner loop to threads");
  }
}

// The state after it takes in `values`, where `condition` holds. The values go in after the effects are guarded, so
// that no condition on the state guards a read.
std::vector<Expr> next_state(const Combiner& combiner, const std::vector<Expr>& values, const Expr& condition,
                             Location where) {
  const Expr takes_part = is_true(condition) ? condition : new_variable("where", DType::boolean);
  std::vector<Expr> lazy;
  for (size_t k = 0; k < combiner.combine.size(); ++k) {
    lazy.push_back(select(takes_part, combiner.combine[k], combiner.state[k]));
  }
  ExprMap incoming = pair_up(combiner.incoming, values);
  if (!is_true(condition)) incoming[takes_part] = condition;
  return substitution(std::move(incoming))(guard_effects(lazy, where).roots);
}

class NestBuilder {
 public:
  NestBuilder(Nest& nest, const StageData& stage, const Formula& formula, const Expr& offset, const Plan& plan)
      : nest_(nest),
        stage_(stage),
        formula_(formula),
        offset_(offset),
        spatial_(nest, plan.schedule),
        innermost_(nest, plan.schedule) {}

  void build() {
    loops_ = make_loops(stage_, formula_, *nest_.run);
    nest_.axes = loops_.axes;
    descend();
    nest_.combiner = formula_.combiner();
    nest_.combiner.finish = guard_effects(nest_.combiner.finish, where()).roots;
    const auto has_no_nest = [&] { internal_error(stage_.name() + " has no loops to build"); };
    match(
        formula_.body, [&](const Formula::Map& map) { write_map(map); },
        [&](const Formula::Reduction&) { write_reduction(); }, [&](const Formula::Scan& scan) { write_scan(scan); },
        [&](const Formula::Scatter& scatter) { write_scatter(scatter); },
        [&](const Formula::Recurrence& recurrence) { write_rounds(recurrence); },
        [&](const Formula::Placeholder&) { has_no_nest(); }, [&](const Formula::Constant&) { has_no_nest(); },
        [&](const Formula::Extern&) { has_no_nest(); }, [&](const Formula::Round&) { has_no_nest(); },
        [&](const Formula::States&) { has_no_nest(); });
  }

 private:
  Location where() const { return stage_.definition->where; }

  // Simplifies each extent and guard with what is known outside it, and drops the guards that always hold.
  void descend() {
    nest_.loops = loops_.loops;
    auto guard = loops_.guards.begin();
    for (size_t depth = 0; depth <= nest_.loops.size(); ++depth) {
      if (depth > 0) enter(nest_.loops[depth - 1], depth - 1);
      for (; guard != loops_.guards.end() && guard->depth == depth; ++guard) add_guard(*guard);
      nest_.facts.push_back(innermost_.facts());
    }
  }

  void enter(Loop& loop, size_t depth) {
    const bool reduces = loop.reduces();
    loop.extent = (reduces ? innermost_ : spatial_).finish_control(loop.extent, depth);
    innermost_.enter(loop);
    if (!reduces) spatial_.enter(loop);
    check_extent(innermost_.context(), stage_);
  }

  void add_guard(Guard guard) {
    guard.condition = (guard.reduces ? innermost_ : spatial_).finish_control(guard.condition, guard.depth);
    if (is_true(guard.condition)) return;
    nest_.guards.push_back(guard);
    innermost_.assume(guard);
    if (!guard.reduces) spatial_.assume(guard);
  }

  // The element that an iteration computes, and its place, follow from the loops over the run.
  void locate_element(const NestCursor& written_at) {
    Rewriter to_loops = substitution(loops_.coordinates);
    nest_.indices = written_at.facts().simplify(to_loops(nest_.run->indices));
    nest_.offset = written_at.facts().simplify(to_loops(offset_));
  }

  void write_map(const Formula::Map& map) {
    nest_.kind = Nest::Kind::map;
    locate_element(spatial_);
    nest_.values = innermost_.finish_body(substitution(loops_.axes)(map.values));
  }

  void write_reduction() {
    nest_.kind = Nest::Kind::reduction;
    locate_element(spatial_);
    write_next_state();
  }

  void write_scan(const Formula::Scan& scan) {
    nest_.kind = Nest::Kind::scan;
    locate_element(innermost_);
    const auto first = std::ranges::find_if(nest_.loops, &Loop::reduces);
    for (const Expr& start : substitution(loops_.axes)(scan.initial)) {
      nest_.initial.push_back(spatial_.finish_control(start, first - nest_.loops.begin()));
    }
    write_next_state();
    if (is_threaded(first->kind) && std::ranges::any_of(nest_.values, [](const Expr& e) { return e->has_call; })) {
      refuse_mark(stage_, stage_.leaves[stage_.position_of(first->axis).value_or(0)],
                  "it runs twice, and would call an extern function twice", "make the call in a stage of its own");
    }
  }

  void write_next_state() {
    Rewriter to_loops = substitution(loops_.axes);
    const Expr takes_part = to_loops(formula_.where());
    // A point that takes no part reads nothing.
    std::vector<Expr> lazy = to_loops(formula_.values());
    for (Expr& value : lazy) value = select(takes_part, value, zero(value->type));
    lazy.push_back(takes_part);

    std::vector<Expr> values = innermost_.finish_body(lazy);
    const Expr condition = values.back();
    values.pop_back();
    nest_.values = next_state(formula_.combiner(), values, condition, where());
  }

  // The place of an update may come from data, so it is finished together with the values.
  void write_scatter(const Formula::Scatter& scatter) {
    nest_.kind = Nest::Kind::scatter;
    Rewriter to_loops = substitution(loops_.axes);
    nest_.indices = to_loops(scatter.targets);
    std::vector<Expr> lazy = to_loops(scatter.values);
    lazy.push_back(substitute(offset_, pair_up(nest_.run->indices, nest_.indices)));

    std::vector<Expr> values = innermost_.finish_body(lazy);
    nest_.offset = values.back();
    values.pop_back();
    nest_.values = next_state(scatter.combiner, values, boolean(true), where());
  }

  void write_rounds(const Formula::Recurrence& recurrence) {
    nest_.kind = Nest::Kind::rounds;
    nest_.offset = offset_;
    nest_.values = innermost_.finish_body({recurrence.where});
  }

  Nest& nest_;
  const StageData& stage_;
  const Formula& formula_;
  const Expr& offset_;  // Over the run's coordinates.
  NestLoops loops_;
  // A reduction writes its initial values and its results even if a reduction loop is empty. So `spatial_` passes
  // over the reduction's loops and guards, and what it simplifies relies on none of them.
  NestCursor spatial_, innermost_;
};

}  // namespace

void add_nest(Realization& realization, size_t run, const StageData& stage, const Formula& formula, const Plan& plan) {
  Nest& nest = realization.nests.emplace_back(Nest{&realization, &realization.region.runs[run]});
  NestBuilder(nest, stage, formula, realization.region.offsets[run], plan).build();
}

}  // namespace taut::detail
