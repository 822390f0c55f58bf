#include "te/arith/sum.h"

#include <limits>
#include <numeric>
#include <ranges>

#include "runtime/limits.h"

namespace taut::detail {
namespace {

// Beyond these a sum or a product stays an atom, so that no expression takes exponential time.
constexpr int most_steps = 4 * max_loop_depth;  // An index may have a term for each loop round it.
constexpr int steps_per_node_with_data = 8;     // A long sum of data is a value, which gains little from this.
constexpr int deepest_nesting = 256;
constexpr size_t most_product_terms = 32;
constexpr size_t most_factors = 8;

// The lowest value counts as an overflow, so that any coefficient can be negated.
constexpr int64_t lowest_value = std::numeric_limits<int64_t>::min();

int64_t add(int64_t a, int64_t b, bool& overflowed) {
  int64_t result = 0;
  const bool fails = __builtin_add_overflow(a, b, &result) || result == lowest_value;
  overflowed |= fails;
  return fails ? 1 : result;
}

int64_t multiply(int64_t a, int64_t b, bool& overflowed) {
  int64_t result = 0;
  const bool fails = __builtin_mul_overflow(a, b, &result) || result == lowest_value;
  overflowed |= fails;
  return fails ? 1 : result;
}

// Puts the terms in order, and adds up those of one atom.
void normalize(Sum& sum) {
  const auto is_not_before = [](const Term& a, const Term& b) { return !precedes(a.atom, b.atom); };
  if (std::ranges::adjacent_find(sum.terms, is_not_before) == sum.terms.end()) return;
  std::vector<Term> terms = std::exchange(sum.terms, {});
  std::ranges::stable_sort(terms, precedes, &Term::atom);
  for (Term& term : terms) {
    if (sum.terms.empty() || !sum.terms.back().atom.same_as(term.atom)) {
      sum.terms.push_back(std::move(term));
      continue;
    }
    int64_t& coefficient = sum.terms.back().coefficient;
    coefficient = add(coefficient, term.coefficient, sum.overflowed);
    if (coefficient == 0) sum.terms.pop_back();
  }
}

// Multiplies an expression out. What is too large for that, or would overflow a coefficient, stays one atom.
class Linearizer {
 public:
  Sum operator()(const Expr& e) {
    if (e->op == Op::constant && e->payload != lowest_value) return {.constant = e->payload};
    if (e->op == Op::constant) return {.terms = {{e, 1}}, .overflowed = true};  // As an atom, its negation would wrap.
    if (!opens(e)) return {{{e, 1}}};
    Sum result{.overflowed = true};
    ++depth_;
    if (is_addition(e)) result = of_chain(e);
    if (e->op == Op::neg) result = (*this)(e->operands[0]) * -1;
    if (e->op == Op::mul) {
      const Sum first = (*this)(e->operands[0]);
      result = first * (*this)(e->operands[1]);
    }
    --depth_;
    if (result.overflowed) return {{{e, 1}}};
    return result;
  }

 private:
  static bool is_addition(const Expr& e) { return e->op == Op::add || e->op == Op::sub; }

  bool opens(const Expr& e) {
    if (!is_arithmetic(e) || depth_ >= deepest_nesting) return false;
    steps_ += e->has_data ? steps_per_node_with_data : 1;
    return steps_ <= most_steps;
  }

  // a + b - c + ... leans to the left. Its terms are gathered from the right in one loop, and put in order once.
  Sum of_chain(const Expr& e) {
    Sum total;
    const auto gather = [&](const Expr& operand, int64_t sign) {
      Sum part = (*this)(operand);
      total.overflowed |= part.overflowed;
      total.constant = add(total.constant, part.constant * sign, total.overflowed);
      for (Term& term : std::views::reverse(part.terms)) {
        total.terms.push_back({std::move(term.atom), term.coefficient * sign});
      }
    };
    const Expr* rest = &e;
    do {
      gather((*rest)->operands[1], (*rest)->op == Op::sub ? -1 : 1);
      rest = &(*rest)->operands.front();
    } while (is_addition(*rest) && opens(*rest));
    gather(*rest, 1);
    std::ranges::reverse(total.terms);
    normalize(total);
    return total;
  }

  int steps_ = 0;
  int depth_ = 0;
};

// The leaves of a tree of one operation. A part beyond the first `most` or so stays whole.
void collect(const Expr& e, Op op, size_t most, std::vector<Expr>& parts) {
  if (e->op != op || e->payload == may_wrap || most < 2) {
    parts.push_back(e);
    return;
  }
  collect(e->operands[0], op, most - 1, parts);
  collect(e->operands[1], op, most / 2, parts);
}

}  // namespace

bool is_arithmetic(const Expr& e) { return is_polynomial(e->op) && e->type == DType::i64 && e->payload != may_wrap; }

std::vector<Expr> factors_of(const Expr& atom) {
  std::vector<Expr> factors;
  collect(atom, Op::mul, most_factors, factors);
  return factors;
}

std::vector<Expr> choices_of(const Expr& e, Op min_or_max) {
  std::vector<Expr> choices;
  collect(e, min_or_max, most_factors, choices);
  return choices;
}

Sum product(const std::vector<Expr>& factors) {
  Sum result{.constant = 1};
  for (const Expr& factor : factors) result = result * Sum::of(factor);
  return result;
}

Sum Sum::of(const Expr& e) { return Linearizer()(e); }

Expr Sum::expr() const {
  // 5 - i reads better than -i + 5.
  const bool constant_leads = terms.empty() || (terms[0].coefficient < 0 && constant > 0);
  Expr result = constant_leads ? integer(constant) : Expr();
  for (const auto& [atom, coefficient] : terms) {
    const Expr part = std::abs(coefficient) == 1 ? atom : make(Op::mul, {atom, integer(std::abs(coefficient))});
    if (result.defined()) {
      result = make(coefficient > 0 ? Op::add : Op::sub, {result, part});
    } else {
      result = coefficient > 0 ? part : make(Op::neg, {part});
    }
  }
  if (constant_leads || constant == 0) return result;
  return make(constant > 0 ? Op::add : Op::sub, {result, integer(std::abs(constant))});
}

int64_t Sum::coefficient_of(const Expr& atom) const {
  constexpr size_t most_terms_to_scan = 16;
  const auto term = terms.size() > most_terms_to_scan
                        ? std::ranges::lower_bound(terms, atom, precedes, &Term::atom)
                        : std::ranges::find_if(terms, [&](const Term& t) { return t.atom.same_as(atom); });
  return term != terms.end() && term->atom.same_as(atom) ? term->coefficient : 0;
}

Sum Sum::without(const Expr& atom) const {
  Sum rest = *this;
  std::erase_if(rest.terms, [&](const Term& term) { return term.atom.same_as(atom); });
  return rest;
}

std::pair<Sum, Sum> Sum::partition(const std::vector<Expr>& variables) const {
  Sum with{.overflowed = overflowed};
  Sum rest{.constant = constant, .overflowed = overflowed};
  for (const Term& term : terms) (uses_any(term.atom, variables) ? with : rest).terms.push_back(term);
  return {with, rest};
}

int64_t Sum::common_factor() const {
  int64_t factor = 0;
  for (const Term& term : terms) factor = std::gcd(factor, term.coefficient);
  return factor;
}

Sum Sum::divided(int64_t divisor) const {
  Sum quotient{.constant = constant / divisor, .overflowed = overflowed};
  for (const auto& [atom, coefficient] : terms) {
    if (coefficient / divisor != 0) quotient.terms.push_back({atom, coefficient / divisor});
  }
  return quotient;
}

// Merges two sorted lists of terms.
Sum operator+(const Sum& a, const Sum& b) {
  Sum total{.overflowed = a.overflowed || b.overflowed};
  total.constant = add(a.constant, b.constant, total.overflowed);
  total.terms.reserve(a.terms.size() + b.terms.size());
  auto next = b.terms.begin();
  for (Term term : a.terms) {
    for (; next != b.terms.end() && precedes(next->atom, term.atom); ++next) total.terms.push_back(*next);
    if (next != b.terms.end() && next->atom.same_as(term.atom)) {
      term.coefficient = add(term.coefficient, (next++)->coefficient, total.overflowed);
    }
    if (term.coefficient != 0) total.terms.push_back(std::move(term));
  }
  total.terms.insert(total.terms.end(), next, b.terms.end());
  return total;
}

Sum operator-(const Sum& a, const Sum& b) { return a + (b * -1); }

Sum operator+(const Sum& a, int64_t constant) { return a + Sum{.constant = constant}; }

Sum operator*(const Sum& a, int64_t factor) {
  if (factor == 0) return {};
  Sum scaled = a;
  scaled.constant = multiply(a.constant, factor, scaled.overflowed);
  for (Term& term : scaled.terms) term.coefficient = multiply(term.coefficient, factor, scaled.overflowed);
  return scaled;
}

Sum operator*(const Sum& a, const Sum& b) {
  if (a.overflowed || b.overflowed || a.terms.size() * b.terms.size() > most_product_terms) return {.overflowed = true};
  if (b.terms.empty()) return a * b.constant;
  // Each pair of terms gives a product, whose factors are sorted so that n * i and i * n are one atom.
  Sum total = (a * b.constant) + (Sum{b.terms} * a.constant);
  for (const Term& x : a.terms) {
    for (const Term& y : b.terms) {
      std::vector<Expr> factors = factors_of(x.atom);
      std::ranges::copy(factors_of(y.atom), std::back_inserter(factors));
      if (factors.size() > most_factors) return {.overflowed = true};
      std::ranges::sort(factors, precedes);
      Expr atom = factors[0];
      for (size_t k = 1; k < factors.size(); ++k) atom = make(Op::mul, {atom, factors[k]});
      total = total + (Sum{{{atom, x.coefficient}}} * y.coefficient);
    }
  }
  return total;
}

std::optional<Sum> as_nonpositive(const Expr& comparison) {
  if (comparison->op != Op::lt && comparison->op != Op::le) return std::nullopt;
  const DType type = comparison->operands[0]->type;
  if (!is_integer(type) || type == DType::u64) return std::nullopt;
  const auto side = [&](size_t k) { return Sum::of(convert(DType::i64, comparison->operands[k])); };
  Sum difference = side(0) - side(1) + (comparison->op == Op::lt ? 1 : 0);
  return difference.overflowed ? std::nullopt : std::optional(std::move(difference));
}

}  // namespace taut::detail
