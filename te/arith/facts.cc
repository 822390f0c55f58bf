// Gathers facts. A condition is kept as it is, and each comparison of integers in it also as a relation, which is a sum
// that is at most 0. A relation is then taken apart as far as it goes:
//
//   max(i, j / 4) < 10    gives    max(i, j / 4) - 9 <= 0,    i - 9 <= 0,    j / 4 - 9 <= 0    and    j - 39 <= 0
#include "te/arith/facts.h"

#include <ranges>

namespace taut::detail {
namespace {

// These keep every question cheap. Beyond them the answer is looser, never wrong.
constexpr int deepest_unpacking = 48;
constexpr int most_relations_per_fact = 96;
constexpr size_t most_conjuncts_at_each_end = 24;
constexpr int most_nested_cases = 2;
constexpr int most_steps_in_a_case = 64;

// The first few parts of a conjunction, or the last few from the right.
std::vector<Expr> conjuncts_at_end(const Expr& condition, bool from_left) {
  std::vector<Expr> parts;
  for (std::vector<const Expr*> pending{&condition}; !pending.empty() && parts.size() < most_conjuncts_at_each_end;) {
    const Expr& next = *pending.back();
    pending.pop_back();
    if (next->op == Op::logical_and) {
      pending.push_back(&next->operands[from_left ? 1 : 0]);
      pending.push_back(&next->operands[from_left ? 0 : 1]);
    } else {
      parts.push_back(next);
    }
  }
  return parts;
}

// The guard of a late branch in a chain of selects is long. Its ends say most: the outermost conditions, and its own.
std::vector<Expr> telling_conjuncts(const Expr& condition) {
  const bool is_long =
      condition->op == Op::logical_and && std::cmp_greater(condition->depth, most_conjuncts_at_each_end);
  if (!is_long) return conjuncts(condition);
  std::vector<Expr> parts = conjuncts_at_end(condition, true);
  const std::vector<Expr> last = conjuncts_at_end(condition, false);
  parts.insert(parts.end(), last.rbegin(), last.rend());
  return parts;
}

}  // namespace

void Facts::bind(const Expr& variable, const Expr& begin, const Expr& end) {
  if (begin->op != Op::constant || end->op != Op::constant) assume_nonpositive(Sum::of(begin) - Sum::of(end) + 1);
  const Sum last = Sum::of(end) + -1;
  known_.ranges.set(variable, {begin, last.overflowed ? end : last.expr()});
  forget();
}

void Facts::bound(const Expr& e, ConstantInterval limits) {
  const ConstantInterval* known = known_.limits.find(e);
  if (known && known->within(limits)) return;
  known_.limits.set(e, known ? intersection(*known, limits) : limits);
  forget();
}

void Facts::assume(const Expr& condition) {
  for (const Expr& part : telling_conjuncts(condition)) assume_conjunct(part);
  if (condition->op == Op::logical_and) known_.conditions.set(condition, true);
  forget();
}

void Facts::assume_conjunct(const Expr& condition) {
  if (is_assumed(condition)) return;
  known_.conditions.set(condition, true);
  const std::vector<Expr>& operands = condition->operands;
  if (condition->op == Op::check) {
    // A check that has passed says something only where its guard holds.
    if (is_all_assumed(guard_of(condition))) assume(operands[1]);
  } else if (condition->op == Op::logical_not && operands[0]->op == Op::logical_or) {
    if (condition->depth >= deepest_unpacking) return;
    for (const Expr& side : operands[0]->operands) assume(!side);
  } else if (is_comparison(condition->op) && is_integer(operands[0]->type)) {
    assume_comparison(condition);
  }
}

void Facts::assume_comparison(const Expr& comparison) {
  const Op op = comparison->op;
  const Expr& a = comparison->operands[0];
  const Expr& b = comparison->operands[1];
  const bool is_at_most = op == Op::lt || op == Op::le || op == Op::eq;
  const int64_t gap = op == Op::lt ? 1 : 0;  // a < b is a + 1 <= b.
  if (a->type != DType::i64) {               // Sums do not look into other types, so the two sides get bounds too.
    if (is_at_most) {
      bound(a, {.max = constant_bounds(b).max - gap});
      bound(b, {.min = constant_bounds(a).min + gap});
    }
    const auto fits = [&](const Expr& side) { return constant_bounds(side).within(bounds_of_type(DType::i64)); };
    if (!fits(a) || !fits(b)) return;
  }
  const Sum difference = as_sum(a) - as_sum(b);
  if (is_at_most) assume_nonpositive(difference + gap);
  if (op == Op::eq) assume_nonpositive(difference * -1);
  if (op == Op::ne) {  // This helps only at an end of the range: 0 <= i and i != 0 give 1 <= i.
    const ConstantInterval known = constant_bounds(difference);
    if (known.max == 0) assume_nonpositive(difference + 1);
    if (known.min == 0) assume_nonpositive((difference * -1) + 1);
  }
}

void Facts::assume_nonpositive(const Sum& sum) {
  int allowance = most_relations_per_fact;
  add_relation(sum, allowance);
}

void Facts::add_relation(const Sum& sum, int& allowance) {
  if (sum.overflowed || sum.terms.empty()) return;
  // In lowest terms, which is tighter among integers: 4 * i - 10 <= 0 is i - 2 <= 0.
  const int64_t factor = sum.common_factor();
  Sum relation = sum.divided(factor);
  relation.constant = -floor_div(-sum.constant, factor);
  known_.relations.add(relation);
  if (relation.terms.size() == 1) bound_sole_atom(relation);
  forget();

  if (--allowance < 0) return;
  for (const auto& [atom, k] : relation.terms) {
    if (atom->depth > deepest_unpacking) continue;
    if (atom->op == (k > 0 ? Op::max : Op::min)) {  // max(a, b) <= c gives a <= c and b <= c.
      for (const Expr& choice : atom->operands) add_relation(relation.without(atom) + (Sum::of(choice) * k), allowance);
      return;
    }
    if (is_quotient_by_constant(atom)) {  // Multiplies through by c, with a - (c - 1) <= c * (a / c) <= a.
      const int64_t c = atom->operands[1]->payload;
      const Sum multiple = Sum::of(atom->operands[0]) + (k > 0 ? 1 - c : 0);
      add_relation((relation.without(atom) * c) + (multiple * k), allowance);
      return;
    }
  }
}

// The relation is atom + constant <= 0, or constant - atom <= 0.
void Facts::bound_sole_atom(const Sum& relation) {
  const auto& [atom, coefficient] = relation.terms[0];
  if (coefficient > 0) return bound(atom, {.max = -relation.constant});
  bound(atom, {.min = relation.constant});
  if (relation.constant <= 0 || !is_arithmetic(atom)) return;
  for (const Expr& factor : factors_of(atom)) {  // Inside a loop over n * m, neither size is 0.
    if (constant_bounds(factor).min == 0) bound(factor, {.min = 1});
  }
}

// From the right, since a guard most often differs from what is assumed in its last part.
bool Facts::is_all_assumed(const Expr& conjunction) const {
  const auto holds = [&](const Expr& e) { return is_true(e) || is_assumed(e); };
  const Expr* rest = &conjunction;
  for (; (*rest)->op == Op::logical_and && !holds(*rest); rest = &(*rest)->operands.front()) {
    const Expr& last = (*rest)->operands[1];
    if (!holds(last) && !std::ranges::all_of(conjuncts(last), holds)) return false;
  }
  return holds(*rest);
}

// The guards in a chain of selects are !a && b, then !a && !b && c, and so on. What follows from each start of one is
// remembered, so the next guard costs only what it adds.
Facts Facts::assuming(const Expr& condition) const {
  std::vector<const Expr*> longer;
  const Expr* start = &condition;
  for (; (*start)->op == Op::logical_and && !memo_.assuming.contains(*start); start = &(*start)->operands.front()) {
    longer.push_back(start);
  }
  Facts more = *this;
  if ((*start)->op == Op::logical_and) {
    more.known_ = memo_.assuming.at(*start);
  } else {
    more.assume(*start);
  }
  for (const Expr* conjunction : std::views::reverse(longer)) {
    more.assume((*conjunction)->operands[1]);
    more.known_.conditions.set(*conjunction, true);
    memo_.assuming.emplace(*conjunction, more.known_);
  }
  return more;
}

Facts Facts::binding(const Expr& variable, const Expr& begin, const Expr& end) const {
  Facts more = *this;
  more.bind(variable, begin, end);
  return more;
}

// For one side of a select, in the middle of a question whose allowances go on.
Facts Facts::in_case(const Expr& condition) const {
  Facts inside = *this;
  inside.cases_ = cases_ + 1;
  inside.depth_ = depth_;
  inside.case_steps_left_ = case_steps_left_ ? case_steps_left_ : std::make_shared<int>(most_steps_in_a_case);
  inside.assume(condition);
  return inside;
}

bool Facts::may_look_into_cases() const {
  return cases_ < most_nested_cases && (!case_steps_left_ || *case_steps_left_ > 0);
}

}  // namespace taut::detail
