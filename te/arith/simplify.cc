// Facts::simplify: one rule per kind of node, applied from the leaves up.
#include "te/arith/division.h"
#include "te/arith/facts.h"

namespace taut::detail {
namespace {

constexpr int deepest_widening = 16;

Expr or_else(const Sum& sum, const Expr& otherwise) { return sum.overflowed ? otherwise : sum.expr(); }

Expr simplify_arithmetic(const Expr& e, const Facts& facts) {
  if (e->payload == may_wrap && !facts.cannot_wrap(e)) return e;
  const Expr exact = e->payload == may_wrap ? make(e->op, e->operands) : e;
  return or_else(recombine(Sum::of(exact), facts), exact);
}

Expr simplify_division(const Expr& e, const Facts& facts) {
  const Division result = divide(Sum::of(e->operands[0]), Sum::of(e->operands[1]), facts);
  return or_else(recombine(e->op == Op::div ? result.quotient : result.remainder, facts), e);
}

// Flattens nested choices, through added constants too, and drops those that cannot win.
Expr simplify_extremum(const Expr& e, const Facts& facts) {
  const int64_t sign = e->op == Op::min ? 1 : -1;
  std::vector<Sum> kept;
  const auto offer = [&](const Sum& choice) {
    const auto beats = [&](const Sum& a, const Sum& b) { return facts.proves_nonpositive((a - b) * sign); };
    if (std::ranges::any_of(kept, [&](const Sum& other) { return beats(other, choice); })) return;
    std::erase_if(kept, [&](const Sum& other) { return beats(choice, other); });
    kept.push_back(choice);
  };
  for (const Expr& operand : e->operands) {
    const Sum sum = Sum::of(operand);
    const auto nested = std::ranges::find_if(sum.terms, [&](const Term& term) { return term.atom->op == e->op; });
    if (nested == sum.terms.end() || nested->coefficient != 1 || (operand->has_data && operand->op != e->op)) {
      offer(sum);
      continue;
    }
    for (const Expr& choice : choices_of(nested->atom, e->op)) offer(sum.without(nested->atom) + Sum::of(choice));
  }
  if (kept.size() > 6 || std::ranges::any_of(kept, &Sum::overflowed)) return e;
  std::vector<Expr> choices;
  for (const Sum& choice : kept) choices.push_back(choice.expr());
  std::ranges::sort(choices, [](const Expr& a, const Expr& b) { return precedes(b, a); });
  Expr result = choices[0];
  for (size_t k = 1; k < choices.size(); ++k) result = make(e->op, {result, choices[k]});
  return result;
}

// Does narrow arithmetic in i64 where that gives the same, so that the rules above see into it.
Expr simplify_widening(const Expr& e, const Facts& facts) {
  const Expr& narrow = e->operands[0];
  if (!is_integer(narrow->type) || narrow->type == DType::u64) return e;
  const auto widened = [&](const Expr& operand) { return facts.simplify_around_effects(convert(DType::i64, operand)); };
  if (narrow->op == Op::cast) {
    const Expr& source = narrow->operands[0];
    return is_integer(source->type) && narrow->depth < 1'000 && facts.cannot_wrap(narrow) ? widened(source) : e;
  }
  const bool may_widen = is_polynomial(narrow->op) || op_traits(narrow->op).kind == OpClass::arithmetic;
  if (!may_widen || narrow->depth > deepest_widening || !facts.cannot_wrap(narrow)) {
    return e;
  }
  std::vector<Expr> operands;
  for (const Expr& operand : narrow->operands) operands.push_back(widened(operand));
  return facts.simplify_around_effects(make(narrow->op, std::move(operands)));
}

Expr simplify_index(const Expr& e, const Facts& facts) {
  switch (e->op) {
    case Op::add:
    case Op::sub:
    case Op::mul:
    case Op::neg: return simplify_arithmetic(e, facts);
    case Op::div:
    case Op::mod: return simplify_division(e, facts);
    case Op::min:
    case Op::max: return simplify_extremum(e, facts);
    case Op::abs: return facts.constant_bounds(e->operands[0]).min >= 0 ? e->operands[0] : e;
    case Op::cast: return simplify_widening(e, facts);
    case Op::variable: {
      const ConstantInterval limits = facts.constant_bounds(e);
      return limits.min == limits.max ? integer(static_cast<int64_t>(limits.min)) : e;
    }
    default: return e;
  }
}

// x / 8 < 3 is x < 24, which a loop's range can be trimmed by.
Expr without_quotient(const Expr& e) {
  const bool quotient_is_left = e->operands[0]->op == Op::div;
  const Expr& quotient = e->operands[quotient_is_left ? 0 : 1];
  const std::optional<int64_t> other = e->operands[quotient_is_left ? 1 : 0].as_int();
  if (quotient->op != Op::div || quotient->type != DType::i64 || !other) return e;
  const int64_t divisor = quotient->operands[1].as_int().value_or(0);
  const Sum edge = (Sum{.constant = *other} + (quotient_is_left == (e->op == Op::le) ? 1 : 0)) * divisor;
  if (divisor <= 0 || edge.overflowed) return e;
  return quotient_is_left ? quotient->operands[0] < edge.expr() : edge.expr() <= quotient->operands[0];
}

// A polynomial, whose value modulo 2^64 is right even where its arithmetic wraps.
Sum modular_sum(const Expr& e) {
  const auto is_atom = [](const Expr& node) { return !is_polynomial(node->op); };
  const auto unmarked = [&](const Expr& node) { return is_atom(node) ? node : make(node->op, node->operands); };
  return Sum::of(bottom_up(unmarked, is_atom)(e));
}

// A comparison is decided or left as written: moving terms across it could overflow.
Expr decide_comparison(const Expr& e, const Facts& facts) {
  const Expr& a = e->operands[0];
  const Expr& b = e->operands[1];
  // Whether x + gap <= y.
  const auto at_most = [&](const Expr& x, int64_t gap, const Expr& y) {
    if (facts.constant_bounds(x).max + gap <= facts.constant_bounds(y).min) return true;
    return x->type != DType::u64 && facts.proves_nonpositive(facts.as_sum(x) - facts.as_sum(y) + gap);
  };
  if (e->op == Op::lt || e->op == Op::le) {
    const int64_t gap = e->op == Op::lt ? 1 : 0;
    if (at_most(a, gap, b)) return boolean(true);
    return at_most(b, 1 - gap, a) ? boolean(false) : without_quotient(e);
  }
  if (at_most(a, 1, b) || at_most(b, 1, a)) return boolean(e->op == Op::ne);
  if (a->type == DType::i64 && !e->has_effect) {
    const Sum difference = modular_sum(a) - modular_sum(b);
    if (difference.terms.empty() && !difference.overflowed) {
      return boolean((difference.constant == 0) == (e->op == Op::eq));
    }
  }
  return at_most(a, 0, b) && at_most(b, 0, a) ? boolean(e->op == Op::eq) : e;
}

// Where one comparison differs from another by a constant, one of the two follows from the other.
bool implies(const Expr& a, const Expr& b) {
  if (a.same_as(b)) return true;
  const std::optional<Sum> given = as_nonpositive(a);
  const std::optional<Sum> wanted = given ? as_nonpositive(b) : std::nullopt;
  if (!given || !wanted) return false;
  const Sum difference = *wanted - *given;
  return difference.terms.empty() && difference.constant <= 0 && !difference.overflowed;
}

Expr simplify_conjunction(const Expr& e) {
  if (e->operands[0]->depth > 64) return e;
  std::vector<Expr> kept = conjuncts(e->operands[0]);
  for (const Expr& next : conjuncts(e->operands[1])) {
    if (std::ranges::any_of(kept, [&](const Expr& other) { return implies(other, next); })) continue;
    if (!e->has_effect) {
      if (std::ranges::any_of(kept, [&](const Expr& other) { return implies(other, !next); })) return boolean(false);
      std::erase_if(kept, [&](const Expr& other) { return implies(next, other); });
    }
    kept.push_back(next);
  }
  return conjunction(kept);
}

Expr simplify_condition(const Expr& e, const Facts& facts) {
  if (facts.is_assumed(e)) return boolean(true);
  if (facts.is_assumed(!e)) return boolean(false);
  if (is_comparison(e->op) && is_integer(e->operands[0]->type)) return decide_comparison(e, facts);
  if (e->op == Op::logical_and) return simplify_conjunction(e);
  if (e->op != Op::logical_or || e->has_effect) return e;
  const Expr& a = e->operands[0];
  const Expr& b = e->operands[1];
  if (implies(!a, b)) return boolean(true);
  if (implies(a, b)) return b;
  return implies(b, a) ? a : e;
}

Expr simplify_node(const Expr& e, const Facts& facts) {
  if (e->has_call || e->op == Op::constant) return e;  // A call is never dropped or merged.
  if (e->op == Op::select && !e->has_effect) {         // A condition that was just tested need not be tested again.
    const auto side = [&](size_t k) {
      const Expr& value = e->operands[k];
      return value->op == Op::select && value->operands[0].same_as(e->operands[0]) ? value->operands[k] : value;
    };
    if (Expr flat = with_operands(e, {e->operands[0], side(1), side(2)}); !flat.same_as(e)) return flat;
  }
  if (e->type == DType::boolean) return simplify_condition(e, facts);
  if (e->type != DType::i64) return e;
  const Expr result = simplify_index(e, facts);
  const bool drops_a_check = e->has_effect && !result->has_effect && !find_all({e}, Op::check).empty();  // x % 1
  return drops_a_check ? e : result;
}

// Lends a rewriter a table that outlives it. A rule may come back here, and then starts with an empty one.
Expr run(Rewriter rewriter, ExprMap& table, const Expr& e) {
  rewriter.done = std::exchange(table, {});
  Expr result = rewriter(e);
  table = std::move(rewriter.done);
  return result;
}

}  // namespace

Expr Facts::simplify_around_effects(const Expr& e) const {
  const auto rule = [&](const Expr& /*original*/, const Expr& rebuilt) {
    return is_effect(rebuilt->op) ? rebuilt : simplify_node(rebuilt, *this);
  };
  const auto skip = [](const Expr& node) { return is_effect(node->op) || node->op == Op::constant; };
  return run({rule, skip}, simplified_around_effects_, e);
}

Expr Facts::simplify(const Expr& e) const {
  std::unordered_map<Expr, Facts> under_guard;
  const auto rule = [&](const Expr& original, const Expr& rebuilt) {
    // A node that folded has become a constant or one of its operands, and those are simplified already.
    if (rebuilt->op != original->op && !is_comparison(rebuilt->op)) return rebuilt;
    if (!is_effect(rebuilt->op)) return simplify_node(rebuilt, *this);
    const Expr& guard = guard_of(rebuilt);
    if (is_true(guard)) return rebuilt;
    // Effects among the operands happen whether or not this guard holds, so they must not rely on it.
    auto inside = under_guard.find(guard);
    if (inside == under_guard.end()) inside = under_guard.emplace(guard, assuming(guard)).first;
    std::vector<Expr> operands{guard};
    for (const Expr& operand : indices_of(rebuilt)) operands.push_back(inside->second.simplify_around_effects(operand));
    return with_operands(rebuilt, std::move(operands));
  };
  return run({rule, [](const Expr& node) { return node->op == Op::constant; }}, simplified_, e);
}

std::vector<Expr> Facts::simplify(const std::vector<Expr>& exprs) const {
  std::vector<Expr> results;
  results.reserve(exprs.size());
  for (const Expr& e : exprs) results.push_back(simplify(e));
  return results;
}

}  // namespace taut::detail
