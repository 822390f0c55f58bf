// Narrows each loop to the iterations in which its guards can hold. The simplifier then drops those guards.
//
//   for o in 0..4:                                        for o in 0..4:
//     for k in 0..8:                        becomes         for k in 0..min(8, 30 - 8 * o):
//       if 8 * o + k < 30: ...                                if 8 * o + k < 30: ...
//
// The conditions travel outwards, so that an outer loop skips the iterations in which an inner one would be empty.
#include "lower/passes.h"
#include "te/arith/interval.h"

namespace taut::detail {
namespace {

// A statement, and conditions without which it does nothing that anyone can see.
struct Trimmed {
  Stmt stmt;
  std::vector<Expr> needs = {};
};

// Whether all that a statement does is to fill some of these buffers.
bool only_fills(const Stmt& stmt, const std::vector<BufferRef>& buffers) {
  const Effects& effects = effects_of(stmt);
  const auto is_one_of_them = [&](const BufferRef& buffer) { return std::ranges::count(buffers, buffer) > 0; };
  return !effects.runs_routine && !effects.meets_threads && std::ranges::all_of(effects.writes, is_one_of_them);
}

// What a condition demands of the outer loops if it is to hold in some iteration of this one. Null if unknown.
Expr in_some_iteration(const Expr& condition, const For& loop) {
  if (!uses(condition, loop.variable)) return condition;
  if (!solve_for(loop.variable, condition) || loop.begin->has_effect || loop.end->has_effect) return {};
  // It is linear in the variable, so it holds at one end of the loop if anywhere.
  const bool favours_begin = as_nonpositive(condition).value_or(Sum{}).coefficient_of(loop.variable) > 0;
  return substitute(condition, {{loop.variable, favours_begin ? loop.begin : loop.end - 1}});
}

// k < min(i + 1, n) cannot be solved for i, but it holds just where k < i + 1 and k < n do.
std::vector<Expr> solvable_parts(const Expr& condition, const Expr& variable) {
  const std::optional<Sum> excess = uses(condition, variable) ? as_nonpositive(condition) : std::nullopt;
  if (!excess || !is_tame(*excess)) return {condition};
  for (const auto& [atom, coefficient] : excess->terms) {
    const Op greatest = coefficient > 0 ? Op::max : Op::min;
    if (atom->op != greatest || !uses(atom, variable)) continue;
    std::vector<Expr> parts;
    for (const Expr& choice : choices_of(atom, greatest)) {
      const Sum part = excess->without(atom) + (Sum::of(choice) * coefficient);
      if (is_tame(part)) parts.push_back(part.expr() <= 0);
    }
    return parts;
  }
  return {condition};
}

Trimmed trim_loop(const For& loop, const Trimmed& body) {
  Expr begin = loop.begin;
  Expr end = loop.end;
  // A vectorized or unrolled loop must keep constant bounds, and blocks and threads keep their numbers.
  const auto is_usable = [&](const Expr& bound) {
    return bound.defined() && !is_on_gpu(loop.kind) && (is_rolled(loop.kind) || bound->op == Op::constant);
  };
  std::vector<Expr> inner_needs, needs;
  for (const Expr& need : body.needs) {
    std::ranges::copy(solvable_parts(need, loop.variable), std::back_inserter(inner_needs));
  }
  for (const Expr& need : inner_needs) {
    if (const std::optional<Interval> range = solve_for(loop.variable, need)) {
      if (is_usable(range->min)) begin = max(begin, range->min);
      if (is_usable(range->max)) end = min(end, range->max + 1);
    }
    if (const Expr outer = in_some_iteration(need, loop); outer.defined()) needs.push_back(outer);
  }
  if (loop.kind != LoopKind::vectorized || begin.as_int() == 0) {
    return {for_loop(loop.variable, begin, end, loop.kind, body.stmt), needs};
  }
  // Lanes are numbered from 0.
  const Stmt from_zero = substitute(body.stmt, loop.variable, loop.variable + begin);
  return {for_loop(loop.variable, integer(0), end - begin, loop.kind, from_zero), needs};
}

Trimmed trim(const Stmt& stmt, bool is_in_loop) {
  const auto* loop = stmt.as<For>();
  if (loop) return trim_loop(*loop, trim(loop->body, true));
  std::vector<Trimmed> parts;
  Trimmed result{
      map_children(stmt, [&](const Stmt& child) { return parts.emplace_back(trim(child, is_in_loop)).stmt; })};
  const auto* branch = stmt.as<If>();
  if (parts.empty() || !is_in_loop || (branch && !branch->otherwise.empty())) return result;
  // What only fills a block's own buffers is of no use unless its last statement runs.
  const auto* list = stmt.as<Block>();
  result.needs = parts.back().needs;
  for (size_t k = 0; list && k + 1 < parts.size() && !result.needs.empty(); ++k) {
    if (only_fills(parts[k].stmt, list->buffers)) continue;
    std::erase_if(result.needs, [&](const Expr& need) { return !contains(parts[k].needs, need); });
  }
  if (const auto* let = stmt.as<Let>()) {
    std::erase_if(result.needs, [&](const Expr& need) { return uses(need, let->variable); });
  }
  for (const Expr& condition : branch ? conjuncts(branch->condition) : std::vector<Expr>()) {
    if (!condition->has_effect) result.needs.push_back(condition);
  }
  return result;
}

}  // namespace

Stmt trim_loops(const Stmt& root) { return trim(root, false).stmt; }

}  // namespace taut::detail
