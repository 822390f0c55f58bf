#include "te/arith/division.h"

#include <numeric>
#include <set>

namespace taut::detail {
namespace {

Sum number(int64_t value) { return {.constant = value}; }

Division unsimplified(const Sum& a, const Sum& d) {
  if (a.overflowed || d.overflowed) return {{.overflowed = true}, {.overflowed = true}};
  const std::vector<Expr> operands{a.expr(), d.expr()};
  return {Sum::of(make(Op::div, operands)), Sum::of(make(Op::mod, operands))};
}

// The divisor of a quotient or a remainder by a positive constant, or else 0.
int64_t constant_divisor(const Expr& atom, Op op) {
  return atom->op == op ? std::max<int64_t>(atom->operands[1].as_int().value_or(0), 0) : 0;
}

// The terms that are multiples of c, divided by it, and the rest.
Division take_multiples(const Sum& a, int64_t c) {
  Division parts{number(a.constant / c), number(a.constant % c)};
  for (const auto& [atom, k] : a.terms) {
    if (k % c == 0) parts.quotient.terms.push_back({atom, k / c});
    if (k % c != 0) parts.remainder.terms.push_back({atom, k});
  }
  return parts;
}

// The same, if the rest lies within one block of c, and so is the remainder.
std::optional<Division> divide_exactly(const Sum& a, int64_t c, const Facts& facts) {
  const auto [multiples, rest] = take_multiples(a, c);
  const ConstantInterval limits = facts.constant_bounds(rest);
  const Wide block = floor_div<Wide>(limits.min, c);
  if (block != floor_div<Wide>(limits.max, c) || !limits.within(bounds_of_type(DType::i64))) return std::nullopt;
  return Division{multiples + static_cast<int64_t>(block), rest - (number(c) * static_cast<int64_t>(block))};
}

Division divide_by(const Sum& a, int64_t c, const Facts& facts);

// (g * x + y) / (g * b) is x / b where 0 <= y < g.
std::optional<Division> divide_in_two_steps(const Sum& a, int64_t c, const Facts& facts) {
  std::set<int64_t, std::greater<>> factors;
  for (const Term& term : a.terms) factors.insert(std::gcd(term.coefficient, c));
  factors.insert(std::gcd(a.common_factor(), c));
  for (const int64_t g : factors) {
    if (g == 1) break;
    if (const std::optional<Division> first = divide_exactly(a, g, facts)) {
      const Division second = divide_by(first->quotient, c / g, facts);
      return Division{second.quotient, (second.remainder * g) + first->remainder};
    }
  }
  return std::nullopt;
}

// Merges a division with one directly inside it.
Division divide_nested(const Sum& a, int64_t c, const Facts& facts) {
  Division result = unsimplified(a, number(c));
  for (const auto& [atom, k] : a.terms) {
    if (atom->depth > 32) continue;
    if (const int64_t b = constant_divisor(atom, Op::div); b > 0 && k == 1 && !(number(b) * c).overflowed) {
      // (x / b + y) / c = (x + b * y) / (b * c)
      const Sum numerator = Sum::of(atom->operands[0]) + (a.without(atom) * b);
      if (!numerator.overflowed) result.quotient = divide_by(numerator, b * c, facts).quotient;
      break;
    }
    const int64_t b = constant_divisor(atom, Op::mod);
    if (b == 0 || (Wide{b} * k) % c != 0) continue;
    const Division inner = divide_by(a.without(atom) + (Sum::of(atom->operands[0]) * k), c, facts);
    result.remainder = inner.remainder;                      // (x % b + y) % c = (x + y) % c, where c divides b
    if (k == 1 && a.terms.size() == 1 && a.constant == 0) {  // x % b / c = x / c % (b / c)
      result.quotient = divide_by(inner.quotient, b / c, facts).remainder;
    }
    break;
  }
  return result;
}

Division divide_by(const Sum& a, int64_t c, const Facts& facts) {
  if (a.overflowed) return {a, a};
  if (const std::optional<Division> exact = divide_exactly(a, c, facts)) return *exact;
  const auto [multiples, rest] = take_multiples(a, c);
  const std::optional<Division> in_steps = divide_in_two_steps(rest, c, facts);
  const Division result = in_steps ? *in_steps : divide_nested(rest, c, facts);
  return {multiples + result.quotient, result.remainder};
}

// term / divisor, if it has all the divisor's factors.
std::optional<Sum> cofactor(const Term& term, const Term& divisor) {
  if (term.coefficient % divisor.coefficient != 0) return std::nullopt;
  std::vector<Expr> factors = factors_of(term.atom);
  for (const Expr& factor : factors_of(divisor.atom)) {
    const auto found = std::ranges::find_if(factors, [&](const Expr& e) { return e.same_as(factor); });
    if (found == factors.end()) return std::nullopt;
    factors.erase(found);
  }
  return product(factors) * (term.coefficient / divisor.coefficient);
}

// Long division by a positive sum of sizes, led by its last term.
Division divide_by_size(const Sum& a, const Sum& d, const Facts& facts) {
  Sum quotient;
  for (const Term& term : a.terms) quotient = quotient + cofactor(term, d.terms.back()).value_or(Sum{});
  const Sum rest = a - (quotient * d);
  for (const int64_t block : {0, -1}) {
    const Sum remainder = rest - (d * block);
    if (facts.proves_nonpositive(remainder * -1) && facts.proves_nonpositive(remainder - d + 1)) {
      return {quotient + block, remainder};
    }
  }
  if (rest.overflowed || rest.terms.size() >= a.terms.size()) return unsimplified(a, d);
  const Division of_rest = unsimplified(rest, d);
  return {quotient + of_rest.quotient, of_rest.remainder};
}

bool has_factor(const Sum& sum, const Expr& factor) {
  return std::ranges::any_of(sum.terms, [&](const Term& term) { return contains(factors_of(term.atom), factor); });
}

// a / d, spelt x / (b * d) where a is x / b and the sum spells it so. Elsewhere that product might overflow.
Sum quotient_as_in(const Sum& sum, const Sum& a, const Sum& d, const Facts& facts) {
  if (const Expr inner = a.expr(); inner->op == Op::div && facts.constant_bounds(inner->operands[1]).min > 0) {
    const Sum merged = unsimplified(Sum::of(inner->operands[0]), Sum::of(inner->operands[1]) * d).quotient;
    if (merged.terms.size() == 1 && has_factor(sum, merged.terms[0].atom)) return merged;
  }
  return divide(a, d, facts).quotient;
}

// Rewrites `scale * remainder`, one term of the sum, if its quotient stands beside it.
std::optional<Sum> recombine_remainder(const Sum& sum, const Sum& scale, const Expr& remainder, const Facts& facts) {
  const Sum a = Sum::of(remainder->operands[0]);
  const Sum d = Sum::of(remainder->operands[1]);
  if (facts.constant_bounds(d).min <= 0) return std::nullopt;
  const Sum quotient = quotient_as_in(sum, a, d, facts);
  const auto is_quotient = [](const Term& term) { return term.atom->op == Op::div && term.coefficient == 1; };
  const auto partner = std::ranges::find_if(quotient.terms, is_quotient);
  if (partner == quotient.terms.end()) return std::nullopt;

  const Sum rest = sum - (scale * Sum::of(remainder));
  const Sum joined = rest + (scale * (a - (d * quotient)));
  if (has_factor(sum, partner->atom) && !has_factor(joined, partner->atom)) return joined;
  if (!scale.terms.empty() || !d.terms.empty() || joined.overflowed) return std::nullopt;
  // Rows that are wider than d leave a part of the quotient over.
  const Wide before = sum.coefficient_of(partner->atom);
  if (const Wide after = joined.coefficient_of(partner->atom); before * after > 0 && before * scale.constant > 0) {
    return joined;
  }
  for (const auto& [outer, k] : sum.terms) {  // d * (y % b) + a % d = (d * y + a % d) % (d * b), where y has a / d
    const int64_t b = constant_divisor(outer, Op::mod);
    if (b == 0 || k != Wide{scale.constant} * d.constant || (d * b).overflowed) continue;
    const Sum y = Sum::of(outer->operands[0]);
    if (y.coefficient_of(partner->atom) != 1) continue;
    return rest.without(outer) + (scale * divide_by((d * (y - quotient)) + a, d.constant * b, facts).remainder);
  }
  return std::nullopt;
}

std::optional<Sum> recombine_once(const Sum& sum, const Facts& facts) {
  const auto divides = [](const Term& term) {
    return term.atom->op == Op::div || term.atom->op == Op::mod || term.atom->op == Op::mul;
  };
  if (std::ranges::count_if(sum.terms, divides) < 2) return std::nullopt;
  for (const Term& term : sum.terms) {
    for (const Expr& factor : factors_of(term.atom)) {
      if (factor->op != Op::mod) continue;
      const std::optional<Sum> scale = cofactor(term, {factor, 1});
      std::optional<Sum> joined = scale ? recombine_remainder(sum, *scale, factor, facts) : std::nullopt;
      if (joined && !joined->overflowed) return joined;
    }
  }
  return std::nullopt;
}

}  // namespace

Division divide(const Sum& a, const Sum& d, const Facts& facts) {
  if (d.terms.empty()) return d.constant > 0 ? divide_by(a, d.constant, facts) : unsimplified(a, d);
  return facts.constant_bounds(d).min > 0 ? divide_by_size(a, d, facts) : unsimplified(a, d);
}

Sum recombine(Sum sum, const Facts& facts) {
  // Each round removes a remainder, but may uncover another.
  for (size_t rounds_left = 2 * sum.terms.size(); rounds_left > 0; --rounds_left) {
    std::optional<Sum> joined = recombine_once(sum, facts);
    if (!joined) break;
    sum = std::move(*joined);
  }
  return sum;
}

}  // namespace taut::detail
