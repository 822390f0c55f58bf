// Takes all that it can out of a division. With 0 <= j < 8 and 0 <= k < n:
//
//   (16 * i + x) / 8   ->  2 * i + x / 8     multiples of the divisor come out
//   (8 * i + j) / 8    ->  i                 and what is left may lie within one block
//   (8 * i + j) / 32   ->  i / 4             it may do so for a factor of the divisor
//   x / 4 / 8          ->  x / 32            a division merges with one inside it
//   (n * i + k) / n    ->  i                 the divisor may be a size
//
// Each rule gives the remainder too.
#include "te/arith/division.h"

#include <numeric>
#include <set>

namespace taut::detail {
namespace {

// Merging recurses into the inner division, so a deeper one is left alone.
constexpr int deepest_merged_division = 32;

Sum number(int64_t value) { return {.constant = value}; }

// Writes a as c * multiples + rest.
struct Multiples {
  Sum multiples, rest;
};

Multiples take_multiples(const Sum& a, int64_t c) {
  Multiples parts{number(a.constant / c), number(a.constant % c)};
  for (const auto& [atom, k] : a.terms) {
    if (k % c == 0) {
      parts.multiples.terms.push_back({atom, k / c});
    } else {
      parts.rest.terms.push_back({atom, k});
    }
  }
  return parts;
}

// No division is left if the rest lies within one block of c: with 13 <= x < 16, x / 10 is 1 and x % 10 is x - 10.
std::optional<Division> divide_within_block(const Sum& a, int64_t c, const Facts& facts) {
  const auto [multiples, rest] = take_multiples(a, c);
  const ConstantInterval limits = facts.constant_bounds(rest);
  const Wide block = floor_div<Wide>(limits.min, c);
  if (block != floor_div<Wide>(limits.max, c) || !limits.within(bounds_of_type(DType::i64))) return std::nullopt;
  return Division{multiples + static_cast<int64_t>(block), rest - (number(c) * static_cast<int64_t>(block))};
}

Division divide_by_constant(const Sum& a, int64_t c, const Facts& facts);

// Divides first by a factor g of c that leaves no division: (g * x + y) / (g * b) is x / b where 0 <= y < g. The
// greatest such factor leaves the least.
std::optional<Division> divide_in_two_steps(const Sum& a, int64_t c, const Facts& facts) {
  std::set<int64_t, std::greater<>> factors;
  for (const Term& term : a.terms) factors.insert(std::gcd(term.coefficient, c));
  factors.insert(std::gcd(a.common_factor(), c));
  factors.erase(1);
  for (const int64_t g : factors) {
    if (const std::optional<Division> first = divide_within_block(a, g, facts)) {
      const Division second = divide_by_constant(first->quotient, c / g, facts);
      return Division{second.quotient, (second.remainder * g) + first->remainder};
    }
  }
  return std::nullopt;
}

// The same where the small part is a remainder that is spelled out: (x - x / b * b + b * y) / (b * d) is y / d. It is
// left when a bound such as y - x / b takes the place of j in (x + b * j) / (b * d).
std::optional<Division> divide_past_remainder(const Sum& a, int64_t c, const Facts& facts) {
  for (const auto& [atom, k] : a.terms) {
    const int64_t b = constant_divisor(atom, Op::div), g = -k;
    if (b == 0 || g <= 0 || g % b != 0 || c % g != 0) continue;
    const Sum remainder = (Sum::of(atom->operands[0]) * (g / b)) + (Sum::of(atom) * k);  // It lies in 0..g.
    const Sum others = a - remainder;
    if (others.overflowed || others.constant % g != 0 || others.common_factor() % g != 0) continue;
    if (others.terms.size() >= a.terms.size()) continue;
    const Division second = divide_by_constant(others.divided(g), c / g, facts);
    return Division{second.quotient, plain_division(a, number(c)).remainder};
  }
  return std::nullopt;
}

// (x / b + y) / c is (x + b * y) / (b * c).
std::optional<Division> merge_with_quotient(const Sum& a, const Term& inner, int64_t c, const Facts& facts) {
  const int64_t b = constant_divisor(inner.atom, Op::div);
  if (b == 0 || inner.coefficient != 1 || (number(b) * c).overflowed) return std::nullopt;
  Division result = plain_division(a, number(c));
  const Sum numerator = Sum::of(inner.atom->operands[0]) + (a.without(inner.atom) * b);
  if (!numerator.overflowed) result.quotient = divide_by_constant(numerator, b * c, facts).quotient;
  return result;
}

// (k * (x % b) + y) % c is (k * x + y) % c, where c divides k * b.
std::optional<Division> merge_with_remainder(const Sum& a, const Term& inner, int64_t c, const Facts& facts) {
  const auto& [atom, k] = inner;
  const int64_t b = constant_divisor(atom, Op::mod);
  if (b == 0 || (Wide{b} * k) % c != 0) return std::nullopt;
  const Division unwrapped = divide_by_constant(a.without(atom) + (Sum::of(atom->operands[0]) * k), c, facts);
  const bool stands_alone = k == 1 && a.terms.size() == 1 && a.constant == 0;
  if (!stands_alone) return Division{plain_division(a, number(c)).quotient, unwrapped.remainder};
  // x % 32 / 8 is x / 8 % 4, so that a digit of x has one spelling.
  return Division{divide_by_constant(unwrapped.quotient, b / c, facts).remainder, unwrapped.remainder};
}

Division divide_nested(const Sum& a, int64_t c, const Facts& facts) {
  for (const Term& term : a.terms) {
    if (term.atom->depth > deepest_merged_division) continue;
    if (std::optional<Division> merged = merge_with_quotient(a, term, c, facts)) return *merged;
    if (std::optional<Division> merged = merge_with_remainder(a, term, c, facts)) return *merged;
  }
  return plain_division(a, number(c));
}

// The divisor is positive.
Division divide_by_constant(const Sum& a, int64_t c, const Facts& facts) {
  if (a.overflowed) return {a, a};
  if (const std::optional<Division> exact = divide_within_block(a, c, facts)) return *exact;
  const auto [multiples, rest] = take_multiples(a, c);
  std::optional<Division> in_steps = divide_in_two_steps(rest, c, facts);
  if (!in_steps) in_steps = divide_past_remainder(rest, c, facts);
  const Division result = in_steps ? *in_steps : divide_nested(rest, c, facts);
  return {multiples + result.quotient, result.remainder};
}

// Long division of polynomials, led by the last term of a positive divisor: ((n + 2) * i + k) / (n + 2).
Division divide_by_sum(const Sum& a, const Sum& d, const Facts& facts) {
  Sum quotient;
  for (const Term& term : a.terms) quotient = quotient + cofactor(term, d.terms.back()).value_or(Sum{});
  const Sum rest = a - (quotient * d);
  // In a reversed row, n * i - k - 1, the rest lies one block below 0.
  for (const int64_t block : {0, -1}) {
    const Sum remainder = rest - (d * block);
    const bool is_remainder = facts.proves_nonpositive(remainder * -1) && facts.proves_nonpositive(remainder - d + 1);
    if (is_remainder) return {quotient + block, remainder};
  }
  // A division stays, so taking the quotient out must at least shorten it.
  if (rest.overflowed || rest.terms.size() >= a.terms.size()) return plain_division(a, d);
  const Division of_rest = plain_division(rest, d);
  return {quotient + of_rest.quotient, of_rest.remainder};
}

}  // namespace

Division divide(const Sum& a, const Sum& d, const Facts& facts) {
  if (d.terms.empty()) return d.constant > 0 ? divide_by_constant(a, d.constant, facts) : plain_division(a, d);
  return facts.constant_bounds(d).min > 0 ? divide_by_sum(a, d, facts) : plain_division(a, d);
}

Division plain_division(const Sum& a, const Sum& d) {
  if (a.overflowed || d.overflowed) return {{.overflowed = true}, {.overflowed = true}};
  const std::vector<Expr> operands{a.expr(), d.expr()};
  return {Sum::of(make(Op::div, operands)), Sum::of(make(Op::mod, operands))};
}

int64_t constant_divisor(const Expr& atom, Op op) {
  return atom->op == op ? std::max<int64_t>(atom->operands[1].as_int().value_or(0), 0) : 0;
}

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

}  // namespace taut::detail
