// What is always true of a reduction's state, by induction over its updates.
//
// A member of the state often only remembers one of the values that it has been offered: its next value is a select, a
// min or a max of itself and that value. If the offered value never falls as the loops go on, the member is never above
// it, and likewise the other way round. A reducer that must break ties in any order of loops then need not:
//
//   best, at = x[k] > best || (x[k] == best && k < at) ? (x[k], k) : (best, at)
//
//   has the invariant at <= k, and becomes    best, at = x[k] > best ? (x[k], k) : (best, at)
#include "lower/state_invariants.h"

#include <ranges>

#include "te/expr/node_table.h"

namespace taut::detail {
namespace {

// The values of which `next` gives one: the sides of its selects, and the operands of its mins and maxes.
std::vector<Expr> outcomes_of(const Expr& next) {
  std::vector<Expr> outcomes;
  NodeSet seen;
  for (std::vector<Expr> pending{next}; !pending.empty();) {
    const Expr e = pending.back();
    pending.pop_back();
    if (!seen.insert(node_of(e))) continue;
    if (e->op == Op::select || e->op == Op::min || e->op == Op::max) {
      pending.insert(pending.end(), e->operands.end() - 2, e->operands.end());
    } else {
      outcomes.push_back(e);
    }
  }
  return outcomes;
}

// Whether it never falls from one update of an accumulator to the next. Each lane has an accumulator of its own.
bool never_falls(const Sum& value, const Nest& nest, size_t first, const Facts& facts) {
  Wide rewind = 0;  // How far it falls when the loops so far start again.
  for (const Loop& loop : nest.loops | std::views::drop(first) | std::views::reverse) {
    const bool is_lane = &loop == &nest.loops.back() && loop.kind == LoopKind::vectorized;
    if (!loop.reduces() || is_lane || loop.extent.as_int() == 1) continue;
    const int64_t step = value.coefficient_of(loop.variable);
    if (value.overflowed || step < rewind || uses(value.without(loop.variable).expr(), loop.variable)) return false;
    rewind += Wide{step} * std::clamp<Wide>(facts.constant_bounds(loop.extent).max - 1, 0, INT64_MAX);
  }
  return true;
}

// A comparison of member `k` that holds before each update. Null if none is known.
Expr invariant_of(size_t k, const Expr& next, const Nest& nest, size_t first, const Facts& facts) {
  const Expr& member = nest.combiner.state[k];
  const Expr& identity = nest.combiner.identity[k];
  std::vector<Expr> outcomes = outcomes_of(next);
  std::erase_if(outcomes, [&](const Expr& e) { return e.same_as(member); });
  if (outcomes.size() != 1 || identity->op != Op::constant) return {};
  const Expr& offered = outcomes[0];
  if (offered->has_effect || uses_any(offered, nest.combiner.state) || offered->type == DType::u64) return {};

  const Sum value = facts.as_sum(offered);
  const ConstantInterval range = facts.constant_bounds(offered);
  if (integer_value(identity) <= range.min && never_falls(value, nest, first, facts)) return member <= offered;
  if (integer_value(identity) >= range.max && never_falls(value * -1, nest, first, facts)) return offered <= member;
  return {};
}

}  // namespace

std::vector<Expr> fold_by_invariants(const Nest& nest, size_t first, const std::vector<Expr>& next) {
  const Facts facts = LoopLevel{&nest, nest.loops.size()}.facts();
  ExprMap decided;
  for (size_t k = 0; k < next.size(); ++k) {
    const Expr& member = nest.combiner.state[k];
    const Expr invariant = is_integer(member->type) ? invariant_of(k, next[k], nest, first, facts) : Expr();
    if (!invariant.defined()) continue;
    const Facts known = facts.assuming(invariant);
    for (const Expr& e : post_order(next)) {
      if (!is_comparison(e->op) || e->has_effect || !uses(e, member)) continue;
      if (const Expr outcome = known.simplify(e); outcome->op == Op::constant) decided[e] = outcome;
    }
  }
  return replacement(decided)(next);
}

}  // namespace taut::detail
