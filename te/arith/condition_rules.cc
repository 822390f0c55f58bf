// The simplifier's rules for conditions and selects.
//
//   j < 8                            ->  true               with 0 <= j < 8
//   i / 8 < 3                        ->  i < 24
//   i < n && i + 4 < n               ->  i + 4 < n
//   i < n || n <= i + 1              ->  true
//   select(c, select(c, x, y), z)    ->  select(c, x, z)
//
// A comparison is decided or left as it was written. Its terms are not moved from side to side, which could overflow.
#include "te/arith/rules.h"

namespace taut::detail {
namespace {

// Each part of a conjunction is compared with all before it, so a longer one stays as it is.
constexpr int deepest_conjunction = 64;

// Takes the division out of a comparison with a constant, so that a loop's range can be trimmed by it.
Expr without_quotient(const Expr& e) {
  const Expr& left = e->operands[0];
  const Expr& right = e->operands[1];
  const bool quotient_is_left = left->op == Op::div;
  const Expr& quotient = quotient_is_left ? left : right;
  const std::optional<int64_t> limit = (quotient_is_left ? right : left).as_int();
  if (quotient->type != DType::i64 || !is_quotient_by_constant(quotient) || !limit) return e;

  const Expr& x = quotient->operands[0];
  const int64_t divisor = quotient->operands[1]->payload;
  const Sum reaches_limit = Sum{.constant = *limit} * divisor;  // The least x whose quotient is the limit.
  const Sum passes_limit = reaches_limit + divisor;             // The least x whose quotient is greater.
  if (passes_limit.overflowed) return e;
  if (quotient_is_left && e->op == Op::lt) return x < reaches_limit.expr();  // x / 8 < 3   is  x < 24
  if (quotient_is_left) return x < passes_limit.expr();                      // x / 8 <= 3  is  x < 32
  if (e->op == Op::lt) return passes_limit.expr() <= x;                      // 3 < x / 8   is  32 <= x
  return reaches_limit.expr() <= x;                                          // 3 <= x / 8  is  24 <= x
}

// Whether a + gap <= b, as mathematical integers.
bool is_at_most(const Expr& a, int64_t gap, const Expr& b, const Facts& facts) {
  if (facts.constant_bounds(a).max + gap <= facts.constant_bounds(b).min) return true;
  return a->type != DType::u64 && facts.proves_nonpositive(facts.as_sum(a) - facts.as_sum(b) + gap);
}

// Of a < b or a <= b.
Expr simplify_inequality(const Expr& e, const Facts& facts) {
  const Expr& a = e->operands[0];
  const Expr& b = e->operands[1];
  const int64_t gap = e->op == Op::lt ? 1 : 0;
  if (is_at_most(a, gap, b, facts)) return boolean(true);
  if (is_at_most(b, 1 - gap, a, facts)) return boolean(false);
  return without_quotient(e);
}

// A polynomial, whose value modulo 2^64 is right even where its arithmetic wraps.
Sum modular_sum(const Expr& e) {
  const auto is_atom = [](const Expr& node) { return !is_polynomial(node->op); };
  const auto unmarked = [&](const Expr& node) { return is_atom(node) ? node : make(node->op, node->operands); };
  return Sum::of(bottom_up(unmarked, is_atom)(e));
}

// Whether two integers are equal, if that is known.
std::optional<bool> are_equal(const Expr& a, const Expr& b, const Facts& facts) {
  if (is_at_most(a, 1, b, facts) || is_at_most(b, 1, a, facts)) return false;
  if (a->type == DType::i64 && !a->has_effect && !b->has_effect) {  // n * m equals m * n, even if both wrap.
    const Sum difference = modular_sum(a) - modular_sum(b);
    if (difference.terms.empty() && !difference.overflowed) return difference.constant == 0;
  }
  if (is_at_most(a, 0, b, facts) && is_at_most(b, 0, a, facts)) return true;
  return std::nullopt;
}

Expr simplify_equality(const Expr& e, const Facts& facts) {
  const std::optional<bool> equal = are_equal(e->operands[0], e->operands[1], facts);
  return equal ? boolean(*equal == (e->op == Op::eq)) : e;
}

// A condition, ready to be compared with others.
struct Clause {
  explicit Clause(const Expr& condition) : condition(condition), excess(as_nonpositive(condition)) {}

  // Where two inequalities differ by a constant, one follows from the other: i + 4 < n implies i < n.
  bool implies(const Clause& other) const {
    if (condition.same_as(other.condition)) return true;
    if (!excess || !other.excess || excess->terms.size() != other.excess->terms.size()) return false;
    const Sum difference = *other.excess - *excess;
    return difference.terms.empty() && difference.constant <= 0 && !difference.overflowed;
  }

  Expr condition;
  std::optional<Sum> excess;  // It is at most 0 exactly where the condition holds.
};

Expr simplify_conjunction(const Expr& e) {
  if (e->operands[0]->depth > deepest_conjunction) return e;
  std::vector<Clause> kept;
  for (const Expr& part : conjuncts(e->operands[0])) kept.emplace_back(part);
  const auto follows = [&](const Clause& clause) {
    return std::ranges::any_of(kept, [&](const Clause& earlier) { return earlier.implies(clause); });
  };
  for (const Expr& part : conjuncts(e->operands[1])) {
    Clause next(part);
    if (follows(next)) continue;
    // An earlier part may be what makes a read safe, as in i < n && A(i) > 0 && i + 4 < n.
    if (!e->has_effect) {
      if (follows(Clause(!part))) return boolean(false);
      std::erase_if(kept, [&](const Clause& earlier) { return next.implies(earlier); });
    }
    kept.push_back(std::move(next));
  }
  std::vector<Expr> parts;
  for (const Clause& clause : kept) parts.push_back(clause.condition);
  return conjunction(parts);
}

Expr simplify_disjunction(const Expr& e) {
  if (e->has_effect) return e;  // The first side may be what makes a read in the second safe.
  const Clause a(e->operands[0]);
  const Clause b(e->operands[1]);
  if (Clause(!a.condition).implies(b)) return boolean(true);
  if (a.implies(b)) return b.condition;
  return b.implies(a) ? a.condition : e;
}

}  // namespace

Expr apply_condition_rules(const Expr& e, const Facts& facts) {
  if (facts.is_assumed(e)) return boolean(true);
  if (facts.is_assumed(!e)) return boolean(false);
  if (e->op == Op::logical_and) return simplify_conjunction(e);
  if (e->op == Op::logical_or) return simplify_disjunction(e);
  if (!is_comparison(e->op) || !is_integer(e->operands[0]->type)) return e;
  if (e->op == Op::lt || e->op == Op::le) return simplify_inequality(e, facts);
  if (e->op == Op::eq || e->op == Op::ne) return simplify_equality(e, facts);
  return e;
}

// A condition that was just tested need not be tested again.
Expr apply_select_rules(const Expr& e) {
  const Expr& condition = e->operands[0];
  const auto side = [&](size_t k) {
    const Expr& value = e->operands[k];
    return value->op == Op::select && value->operands[0].same_as(condition) ? value->operands[k] : value;
  };
  return with_operands(e, {condition, side(1), side(2)});
}

}  // namespace taut::detail
