// Cuts a loop where a quotient or a remainder in an address wraps, so that each run of it walks memory densely.
//
//   for i in 0..100:                                  for run in 0..3:
//     b[i] = a[(i + 30) % 64]           becomes         for i in max(0, 64 * run - 30)..min(100, 64 * run + 34):
//                                                         b[i] = a[i + 30 - 64 * run]
//
// Reshapes and the ring buffers of sliding windows give such addresses, and a division would cost more than the load.
#include "lower/passes.h"

namespace taut::detail {
namespace {

constexpr int64_t shortest_run = 4;
constexpr int most_wraps_per_vector = 8;

// (variable + base) / period, or the same with %.
struct Wrap {
  Expr base, period;
};

std::optional<Wrap> wrap_of(const Expr& e, const Expr& variable) {
  if ((e->op != Op::div && e->op != Op::mod) || e->type != DType::i64 || e->has_effect) return std::nullopt;
  const Sum dividend = Sum::of(e->operands[0]);
  const Expr base = dividend.without(variable).expr();
  if (dividend.coefficient_of(variable) != 1 || uses(base, variable) || uses(e->operands[1], variable)) {
    return std::nullopt;
  }
  return Wrap{base, e->operands[1]};
}

// The shortest period in the loop's addresses, unless it is below `least`.
std::optional<Wrap> find_wrap(const For& loop, int64_t least, const Facts& facts) {
  std::vector<Expr> offsets;
  for (const Expr& e : find_all(all_expressions(loop.body), Op::load)) offsets.push_back(e->operands[1]);
  std::optional<Wrap> shortest;
  for (const Expr& e : post_order(offsets)) {
    const std::optional<Wrap> wrap = wrap_of(e, loop.variable);
    if (!wrap || facts.constant_bounds(wrap->period).min <= 0) continue;
    if (wrap->period.as_int().value_or(least) < least) continue;
    if (!shortest || facts.proves(wrap->period < shortest->period)) shortest = wrap;
  }
  return shortest;
}

// The body of a loop that stays within run number `run`, in which the remainder is `start` plus the variable. A period
// that is a multiple of this one cannot wrap within a run either.
Stmt within_run(const For& loop, const Wrap& wrap, const Expr& run, const Expr& start) {
  const auto rule = [&](const Expr& original, const Expr& rebuilt) {
    const std::optional<Wrap> other = wrap_of(original, loop.variable);
    if (!other || !other->base.same_as(wrap.base)) return rebuilt;
    const std::optional<int64_t> period = wrap.period.as_int();
    const int64_t longer = other->period.as_int().value_or(0);
    const bool is_multiple = period && longer > 0 && longer % *period == 0;
    if (!other->period.same_as(wrap.period) && !is_multiple) return rebuilt;
    const int64_t runs = period ? longer / *period : 1;
    return original->op == Op::div ? run / runs : (run % runs * wrap.period) + start + loop.variable;
  };
  return rewrite_expressions(loop.body, {rule, [&](const Expr& e) { return !uses(e, loop.variable); }});
}

// A vector that lies within a run is addressed as such. Any other is done once for each of its runs, under a mask.
Stmt cut_vector(const Stmt& stmt, const For& loop, const Facts& facts) {
  const std::optional<Wrap> wrap = find_wrap(loop, loop.end->payload + 1, facts);
  if (!wrap) return stmt;
  const Expr start = wrap->base % wrap->period;
  const Expr first_run = wrap->base / wrap->period;

  const Expr step = new_variable(loop.variable->symbol->name + "_run");
  const Expr shifted = start - (step * wrap->period);
  const Expr is_in_run = 0 <= shifted + loop.variable && shifted + loop.variable < wrap->period;
  const Stmt by_runs = for_loop(step, integer(0), ((start + loop.end - 1) / wrap->period) + 1, LoopKind::serial,
                                loop.around(If{is_in_run, within_run(loop, *wrap, first_run + step, shifted)}));

  // The usual case, in which no address wraps inside the vector.
  For whole = loop;
  Expr fits = boolean(true);
  for (int count = 0; count < most_wraps_per_vector; ++count) {
    const std::optional<Wrap> next = find_wrap(whole, loop.end->payload + 1, facts);
    if (!next) break;
    fits = fits && (next->base % next->period) + loop.end <= next->period;
    whole.body = within_run(whole, *next, next->base / next->period, next->base % next->period);
  }
  return If{fits, whole, by_runs};
}

Stmt cut_serial(const Stmt& stmt, const For& loop, const Facts& facts) {
  const std::optional<Wrap> wrap = find_wrap(loop, shortest_run, facts);
  if (!wrap || loop.begin->has_effect || loop.end->has_effect) return stmt;
  if (facts.constant_bounds(Sum::of(loop.end) - Sum::of(loop.begin)).max < 2 * shortest_run) return stmt;
  const Expr run = new_variable(loop.variable->symbol->name + "_run");
  const Expr start = wrap->base - (run * wrap->period);
  const Stmt inner = for_loop(loop.variable, max(loop.begin, -start), min(loop.end, wrap->period - start), loop.kind,
                              within_run(loop, *wrap, run, start));
  const auto run_of = [&](const Expr& iteration) { return (wrap->base + iteration) / wrap->period; };
  return for_loop(run, run_of(loop.begin), run_of(loop.end - 1) + 1, loop.kind, inner);
}

bool has_loop(const Stmt& stmt) { return stmt.as<For>() || std::ranges::any_of(children_of(stmt), has_loop); }

Stmt cut(const Stmt& stmt, const Facts& facts) {
  const auto* loop = stmt.as<For>();
  if (loop && loop->kind == LoopKind::vectorized) return cut_vector(stmt, *loop, facts);
  if (loop && loop->kind == LoopKind::serial && !has_loop(loop->body)) return cut_serial(stmt, *loop, facts);
  if (const auto* branch = stmt.as<If>(); branch && branch->otherwise.empty()) {
    return if_then(branch->condition, cut(branch->then, facts.assuming(branch->condition)));
  }
  return map_children(stmt,
                      [&](const Stmt& child) { return loop ? cut(child, loop->inside(facts)) : cut(child, facts); });
}

}  // namespace

Stmt cut_at_wraps(const Stmt& root) { return cut(root, Facts()); }

}  // namespace taut::detail
