// The simplifier. It rebuilds an expression from the leaves up, and tries the rules of rules.h once on each node:
//
//   with 0 <= j < 8,    select(j < 8, A((i * 8 + j) / 8), 0)    becomes    A(i)
//
// There is no search and no table of patterns. Index arithmetic is put into a normal form, and the prover decides
// conditions. Arithmetic on floats is left alone.
#include "runtime/interruption.h"
#include "te/arith/facts.h"
#include "te/arith/rules.h"
#include "te/expr/effects.h"

namespace taut::detail {
namespace {

// The value of a node, more simply.
Expr apply_rules(const Expr& e, const Facts& facts) {
  if (e->has_call) return e;  // Two calls may give different values, so nothing is known of one.
  if (e->op == Op::select) {
    if (Expr flat = apply_select_rules(e); !flat.same_as(e)) return flat;
  }
  if (e->type == DType::boolean) return apply_condition_rules(e, facts);
  return e->type == DType::i64 ? apply_index_rules(e, facts) : e;
}

// The same, unless that loses a check. Every rule's result passes through here on its way into a kernel.
Expr apply_rules_keeping_checks(const Expr& e, const Facts& facts) {
  Expr result = apply_rules(e, facts);
  if (!e->has_check || result.same_as(e)) return result;
  // A condition that is assumed either way has been evaluated, so its checks have passed.
  const auto may_fail = [&](const Expr& part) {
    if (!part->has_check) return false;
    const bool has_passed = part->type == DType::boolean && (facts.is_assumed(part) || facts.is_assumed(!part));
    return !has_passed;
  };
  if (!may_fail(e) || keeps_effects(*e.shared(), result, may_fail)) return result;
  // A later pass may take an index apart as a Sum, in which x - x would cancel after all. No Sum looks into this.
  return is_arithmetic(e) ? wrapping(e) : e;
}

// Such as the start of a late part of a concatenation. No guard makes it simpler, and each would go through all of it.
bool is_long_sum_of_sizes(const Expr& e) {
  constexpr size_t most_sizes = 16;
  return e->variables.size() > most_sizes && is_over_sizes(e) && (e->op == Op::add || e->op == Op::sub) &&
         is_arithmetic(e) && e->operands[1].shared().get() == e->variables.back();
}

bool is_left_as_it_is(const Expr& e) { return e->op == Op::constant || is_long_sum_of_sizes(e); }

// Lends a rewriter a table that outlives it. A rule may come back here, and then starts with an empty one.
Expr rewrite_with_memo(Rewriter rewriter, Replacements& table, const Expr& e) {
  rewriter.done = std::exchange(table, {});
  Expr result = rewriter(e);
  table = std::move(rewriter.done);
  return result;
}

Expr rewrite_around_effects(const Expr& e, Expr (*apply)(const Expr&, const Facts&), const Facts& facts,
                            Replacements& table) {
  stop_if_interrupted();  // Every long step of the compiler comes here often.
  const auto skip = [](const Expr& node) { return is_effect(node->op) || is_left_as_it_is(node); };
  const auto rule = [&](const Expr& /*original*/, const Expr& node) { return skip(node) ? node : apply(node, facts); };
  return rewrite_with_memo({rule, skip}, table, e);
}

}  // namespace

Expr Facts::simplify_around_effects(const Expr& e) const {
  return rewrite_around_effects(e, apply_rules_keeping_checks, *this, memo_.simplified_around_effects);
}

Expr Facts::simplify_value(const Expr& e) const {
  if (!e->has_check) return simplify_around_effects(e);
  return rewrite_around_effects(e, apply_rules, *this, memo_.simplified_values);
}

Expr Facts::simplify(const Expr& e) const {
  std::unordered_map<Expr, Facts> under_guard;
  const auto simplify_operands = [&](const Expr& effect) {
    const Expr& guard = guard_of(effect);
    auto inside = under_guard.find(guard);
    if (inside == under_guard.end()) inside = under_guard.emplace(guard, assuming(guard)).first;
    // Effects among the operands happen whether or not this guard holds, so they must not rely on it.
    std::vector<Expr> operands{guard};
    for (const Expr& operand : indices_of(effect)) operands.push_back(inside->second.simplify_around_effects(operand));
    return with_operands(effect, std::move(operands));
  };
  const auto rule = [&](const Expr& original, const Expr& rebuilt) {
    // A node that folded has become a constant or one of its operands, and those are simplified already.
    if (rebuilt->op != original->op && !is_comparison(rebuilt->op)) return rebuilt;
    if (!is_effect(rebuilt->op)) return apply_rules_keeping_checks(rebuilt, *this);
    return is_true(guard_of(rebuilt)) ? rebuilt : simplify_operands(rebuilt);
  };
  return rewrite_with_memo({rule, is_left_as_it_is}, memo_.simplified, e);
}

std::vector<Expr> Facts::simplify(const std::vector<Expr>& exprs) const {
  std::vector<Expr> results;
  results.reserve(exprs.size());
  for (const Expr& e : exprs) results.push_back(simplify(e));
  return results;
}

bool Facts::proves(const Expr& condition) const {
  const Expr simple = simplify(condition);
  return is_true(simple->has_check ? simplify_value(simple) : simple);
}

}  // namespace taut::detail
