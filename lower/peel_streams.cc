// A store can bypass the caches only if it is aligned. So a nest that streams a run of elements is moved back along the
// run until its vectors start at cache lines. With `skew` elements before the output in its first line:
//
//   for o in 0..n:                                    for o in 0..n + 1:
//     vectorized for l in 0..16:        becomes         vectorized for l in 0..16:
//       b[16 * o + l] = ...                               if 0 <= 16 * o + l - skew < 16 * n: b[16 * o + l - skew] =
//       ...
//
// partition_loops then peels off the two ends, which need the guard.
#include "lower/passes.h"
#include "runtime/array.h"

namespace taut::detail {
namespace {

// One step more is taken, so a step should be a few cache lines at most.
constexpr int64_t longest_step_bytes = 8 * cache_line_bytes;

// The loops, outermost first, round a streaming Store that has nothing beside it but hints.
struct StreamingNest {
  std::vector<For> loops = {};
  Store write = {};
};

bool does_work(const Stmt& stmt) {
  const Effects& effects = effects_of(stmt);
  return !effects.writes.empty() || effects.runs_routine || std::ranges::any_of(children_of(stmt), does_work);
}

std::optional<StreamingNest> as_streaming_nest(Stmt stmt) {
  StreamingNest nest;
  while (!stmt.as<Store>()) {
    std::vector<Stmt> inner = children_of(stmt);
    std::erase_if(inner, std::not_fn(does_work));
    const bool reads = std::ranges::any_of(expressions_of(stmt), [](const Expr& e) { return e->has_effect; });
    if (inner.size() != 1 || reads || stmt.as<Produce>()) return std::nullopt;
    if (const auto* loop = stmt.as<For>()) nest.loops.push_back(*loop);
    stmt = inner[0];
  }
  nest.write = *stmt.as<Store>();
  return nest.write.mode == Store::Mode::streamed ? std::optional(nest) : std::nullopt;
}

// Some loops of a nest, from the vectorized one to the outermost, which together walk along a run of its target. Each
// one's step is the length that those inside it cover, as in 32 * o + 16 * u + l.
struct Walk {
  std::vector<Expr> variables = {};
  Expr position = integer(0);
  int64_t lanes = 0;
  int64_t step = 1;  // Of the outermost loop.
};

std::optional<Walk> walk_of(const StreamingNest& nest) {
  const Expr& target = nest.write.targets[0];
  const Sum offset = Sum::of(offset_of(target));
  const auto step_of = [&](const For& loop) { return offset.coefficient_of(loop.variable); };
  Walk walk;
  for (auto loop = std::ranges::find(nest.loops, LoopKind::vectorized, &For::kind); loop != nest.loops.end();
       loop = std::ranges::find(nest.loops, walk.step, step_of)) {
    if (step_of(*loop) != walk.step || loop->begin.as_int() != 0) break;
    walk.variables.push_back(loop->variable);
    walk.position = (loop->variable * walk.step) + walk.position;
    if (loop == nest.loops.begin()) return walk;
    const int64_t extent = loop->end.as_int().value_or(0);
    if (extent < 2 || extent > longest_step_bytes / byte_size(target->type) / walk.step) break;
    if (loop->kind == LoopKind::vectorized) walk.lanes = extent;
    walk.step *= extent;
  }
  return std::nullopt;
}

// Whether the body uses those loops only through their position. If so, the lane can stand for the whole position, and
// may take any value. Hints need only be about right.
bool depends_on_position_alone(const Stmt& body, const Walk& walk) {
  ExprMap values;
  for (const Expr& variable : walk.variables) values[variable] = values.empty() ? walk.position : integer(0);
  Rewriter by_position = substitution(values);
  const Facts none;
  bool holds = true;
  visit(body, [&](const Stmt& stmt) {
    for (const Expr& e : stmt.as<Prefetch>() ? std::vector<Expr>() : expressions_of(stmt)) {
      holds = holds && none.simplify(e).same_as(none.simplify(by_position(e)));
    }
  });
  return holds;
}

// Empty if the nest cannot be moved, or need not be.
Stmt moved_to_lines(const StreamingNest& nest) {
  const For& outer = nest.loops[0];
  const Expr& target = nest.write.targets[0];
  const std::optional<Walk> walk = walk_of(nest);
  const int64_t line = walk ? stream_alignment(walk->lanes * byte_size(target->type)) / byte_size(target->type) : 0;
  if (!walk || line == 0 || !depends_on_position_alone(outer.body, *walk)) return {};

  // Other rows of the nest follow the first, which suits them if they are whole lines apart.
  ExprMap first;
  for (const For& loop : nest.loops) first[loop.variable] = integer(0);
  const Expr skew = Facts().simplify((substitute(offset_of(target), first) + buffer_of(target)->skew) % line);
  if (skew.as_int() == 0 || skew->has_effect) return {};

  const Expr& lane = walk->variables[0];
  const Expr is_in_run = 0 <= walk->position && walk->position < outer.end * walk->step;
  const Stmt guarded = rewrite_bottom_up(outer.body, [&](const Stmt& stmt) -> Stmt {
    const auto* loop = stmt.as<For>();
    if (!loop || !loop->variable.same_as(lane)) return stmt;
    const auto within_run = [&](const Stmt& body) { return if_then(is_in_run, body); };
    // Inside the guard of a tail, half of that folds.
    const Stmt inside = loop->body.as<If>() ? map_children(loop->body, within_run) : within_run(loop->body);
    return For{lane, loop->begin, loop->end, loop->kind, substitute(inside, lane, lane - skew)};
  });
  return For{outer.variable, outer.begin, outer.end + 1, outer.kind, guarded};
}

}  // namespace

Stmt peel_streams(const Stmt& root) {
  if (const auto* loop = root.as<For>(); loop && is_rolled(loop->kind)) {
    const std::optional<StreamingNest> nest = as_streaming_nest(root);
    if (const Stmt moved = nest ? moved_to_lines(*nest) : Stmt(); !moved.empty()) return moved;
  }
  return map_children(root, peel_streams);
}

}  // namespace taut::detail
