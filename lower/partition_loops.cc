// Gives the steady iterations of a loop a copy of the body without guards. The others, its edges, keep the guards.
//
//   for o in 0..3:                                        for o in 0..2:
//     vectorized for l in 0..8:             becomes         vectorized for l in 0..8: b[8 * o + l] = ...
//       if 8 * o + l < 21:                                vectorized for l in 0..5: b[16 + l] = ...
//         b[8 * o + l] = ...
//
// That cuts the loop into a prologue, a steady part and an epilogue. Where it cannot be cut, as when it is parallel, or
// where the copies would not pay, each iteration tests whether it is steady instead.
#include "lower/passes.h"
#include "lower/steady_state.h"
#include "te/arith/interval.h"

namespace taut::detail {
namespace {

// Edges are partitioned in their turn only this many levels deep, which keeps the code small.
constexpr int most_nested_edges = 2;

// `edges` counts the edges that the statement lies in.
Stmt partition(const Stmt& stmt, const Facts& facts, int edges);

// Whether it is a vector loop under a mask that unrolling `outer` would not make constant.
bool keeps_its_mask(const Stmt& stmt, const For& outer) {
  const auto* lanes = stmt.as<For>();
  const auto* mask = lanes && lanes->kind == LoopKind::vectorized ? lanes->body.as<If>() : nullptr;
  return mask && uses(mask->condition, lanes->variable) &&
         std::ssize(mask->condition->variables) > (uses(mask->condition, outer.variable) ? 2 : 1);
}

// Masked vectors take much code and run seldom, so an edge does not unroll them, unless that keeps a tile in registers.
Stmt rolled_if_masked(const Stmt& stmt) {
  const auto* loop = stmt.as<For>();
  if (!loop || loop->kind != LoopKind::unrolled) return stmt;
  const auto is_masked = [&](const Stmt& inner) { return keeps_its_mask(inner, *loop); };
  if (!is_masked(loop->body) && std::ranges::none_of(children_of(loop->body), is_masked)) return stmt;
  const auto may_be_in_tile = [&](const Expr& access) {
    return uses(offset_of(access), loop->variable) && may_fit_in_registers(*buffer_of(access));
  };
  if (std::ranges::any_of(find_all(all_expressions(stmt), Op::load), may_be_in_tile)) return stmt;
  return For{loop->variable, loop->begin, loop->end, LoopKind::serial, loop->body};
}

Stmt steady_copy(const Stmt& body, const SteadyState& steady, int edges) {
  return partition(simplify_statement(body, steady.facts), steady.facts, edges);
}

// In an edge more is known, so its inner loops can often be trimmed further.
Stmt edge_copy(const Stmt& body, const Facts& facts, int edges) {
  const Stmt trimmed = simplify_statement(trim_loops(simplify_statement(body, facts)), facts);
  return rewrite_bottom_up(partition(trimmed, facts, edges + 1), rolled_if_masked);
}

// The iterations of a loop from `begin` up to `end`, as an edge. A single one needs no loop.
Stmt edge_loop(const For& loop, const Expr& begin, const Expr& end, const Facts& facts, int edges) {
  const Stmt part = simplify_statement(for_loop(loop.variable, begin, end, loop.kind, loop.body), facts);
  const auto* rolled = part.as<For>();
  if (!rolled || !rolled->variable.same_as(loop.variable)) return edge_copy(part, facts, edges);
  return rolled->around(edge_copy(rolled->body, rolled->inside(facts), edges));
}

// Whether it holds a rolled loop that would be just the same in the steady iterations of `loop` and in the others.
bool has_common_loop(const Stmt& stmt, const For& loop, const Facts& facts) {
  const auto* inner = stmt.as<For>();
  if (inner && is_rolled(inner->kind)) return steady_state_of(loop, stmt, facts).conditions.empty();
  const auto has_one = [&](const Stmt& child) { return has_common_loop(child, loop, facts); };
  return !inner && !stmt.as<If>() && std::ranges::any_of(children_of(stmt), has_one);
}

// Tests in each iteration of `loop` whether it is a steady one, round those parts of its body that differ if so.
Stmt with_steady_tests(const Stmt& part, const For& loop, const Facts& facts, int edges) {
  if (!part.as<For>() && has_common_loop(part, loop, facts)) {
    return map_children(part, [&](const Stmt& child) { return with_steady_tests(child, loop, facts, edges); });
  }
  const SteadyState steady = steady_state_of(loop, part, facts);
  if (steady.conditions.empty()) return partition(part, facts, edges);
  const Expr is_steady = conjunction(steady.conditions);
  return if_then(is_steady, steady_copy(part, steady, edges), edge_copy(part, facts.assuming(!is_steady), edges));
}

struct SteadyRange {
  Expr begin, end;
};

// There is none if the loop cannot be cut, or a condition cannot be solved for its variable.
std::optional<SteadyRange> steady_range(const For& loop, const SteadyState& steady) {
  if (loop.kind != LoopKind::serial || loop.begin->has_effect || loop.end->has_effect) return std::nullopt;
  SteadyRange range{loop.begin, loop.end};
  for (const Expr& condition : steady.conditions) {
    const std::optional<Interval> holds = solve_for(loop.variable, condition);
    if (!holds) return std::nullopt;
    if (holds->min.defined()) range.begin = max(range.begin, holds->min);
    if (holds->max.defined()) range.end = min(range.end, holds->max + 1);
  }
  return range;
}

Stmt partition_loop(const For& loop, const Facts& facts, int edges) {
  const Facts inside = loop.inside(facts);
  // Threads that must meet cannot take different copies.
  const bool may_partition = is_rolled(loop.kind) && edges < most_nested_edges && !effects_of(loop.body).meets_threads;
  const SteadyState steady = may_partition ? steady_state_of(loop, loop.body, inside) : SteadyState();
  if (steady.conditions.empty()) return loop.around(partition(loop.body, inside, edges));

  const auto by_tests = [&] { return loop.around(with_steady_tests(loop.body, loop, inside, edges)); };
  const std::optional<SteadyRange> range = steady_range(loop, steady);
  if (!range || has_common_loop(loop.body, loop, inside)) return by_tests();

  const auto& [begin, end] = *range;
  const bool has_prologue = !begin.same_as(loop.begin);
  const bool has_epilogue = !end.same_as(loop.end);
  // A second copy of the guarded body pays only where a test in each iteration would show, or its guards would fold.
  const bool two_edges_pay = steady.is_innermost && (!steady.has_vectors || facts.simplify(begin).as_int());
  if (has_prologue && has_epilogue && !two_edges_pay) return by_tests();

  return block({has_prologue ? edge_loop(loop, loop.begin, min(begin, loop.end), facts, edges) : Stmt(),
                for_loop(loop.variable, facts.simplify(begin), facts.simplify(end), loop.kind,
                         steady_copy(loop.body, steady, edges)),
                has_epilogue ? edge_loop(loop, max(begin, end), loop.end, facts, edges) : Stmt()});
}

Stmt partition(const Stmt& stmt, const Facts& facts, int edges) {
  if (const auto* loop = stmt.as<For>()) return partition_loop(*loop, facts, edges);
  if (const auto* branch = stmt.as<If>()) {
    return if_then(branch->condition, partition(branch->then, facts.assuming(branch->condition), edges),
                   partition(branch->otherwise, facts, edges));
  }
  return map_children(stmt, [&](const Stmt& child) { return partition(child, facts, edges); });
}

}  // namespace

Stmt partition_loops(const Stmt& root) { return partition(root, Facts(), 0); }

}  // namespace taut::detail
