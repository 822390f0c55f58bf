// Joins a remainder with its quotient. A fused loop takes its variable apart, and an address puts it together again:
//
//   6 * (x / 6) + x % 6          ->  x                  the quotient goes too
//   8 * (x / 6) + x % 6          ->  x + 2 * (x / 6)    rows that are padded leave a part of it
//   6 * (x / 6 % 4) + x % 6      ->  x % 24             it stands under another modulo
//
// All three write x % d as x - d * (x / d), and are taken only where that leaves fewer divisions.
#include "te/arith/division.h"

namespace taut::detail {
namespace {

// The term scale * (a % d) of a sum.
struct Remainder {
  Sum scale, a, d;
  Sum quotient = {};  // a / d
  Expr partner = {};  // The atom of the quotient that is a division.
  Sum rest = {};      // The other terms of the sum.
};

bool has_factor(const Sum& sum, const Expr& factor) {
  return std::ranges::any_of(sum.terms, [&](const Term& term) { return contains(factors_of(term.atom), factor); });
}

// a / d, spelt x / (b * d) where a is x / b and the sum spells it so. Elsewhere that product might overflow.
Sum quotient_as_in(const Sum& sum, const Sum& a, const Sum& d, const Facts& facts) {
  if (const Expr inner = a.expr(); inner->op == Op::div && facts.constant_bounds(inner->operands[1]).min > 0) {
    const Sum merged = plain_division(Sum::of(inner->operands[0]), Sum::of(inner->operands[1]) * d).quotient;
    if (merged.terms.size() == 1 && has_factor(sum, merged.terms[0].atom)) return merged;
  }
  return divide(a, d, facts).quotient;
}

// Of a term that has the factor `modulo`. There is none if it has no quotient to be joined with.
std::optional<Remainder> remainder_in(const Sum& sum, const Term& term, const Expr& modulo, const Facts& facts) {
  const std::optional<Sum> scale = cofactor(term, {modulo, 1});
  if (!scale) return std::nullopt;
  Remainder found{*scale, Sum::of(modulo->operands[0]), Sum::of(modulo->operands[1])};
  if (facts.constant_bounds(found.d).min <= 0) return std::nullopt;
  found.quotient = quotient_as_in(sum, found.a, found.d, facts);
  const auto is_division = [](const Term& part) { return part.atom->op == Op::div && part.coefficient == 1; };
  const auto partner = std::ranges::find_if(found.quotient.terms, is_division);
  if (partner == found.quotient.terms.end()) return std::nullopt;
  found.partner = partner->atom;
  found.rest = sum - (*scale * Sum::of(modulo));
  return found;
}

// d * (y % b) + a % d is (d * y + a % d) % (d * b). Where y has the term a / d, the two then join inside.
std::optional<Sum> join_under_modulo(const Sum& sum, const Remainder& remainder, const Facts& facts) {
  const auto& [scale, a, d, quotient, partner, rest] = remainder;
  for (const auto& [outer, k] : sum.terms) {
    const int64_t b = constant_divisor(outer, Op::mod);
    if (b == 0 || k != Wide{scale.constant} * d.constant || (d * b).overflowed) continue;
    const Sum y = Sum::of(outer->operands[0]);
    if (y.coefficient_of(partner) != 1) continue;
    return rest.without(outer) + (scale * divide((d * (y - quotient)) + a, d * b, facts).remainder);
  }
  return std::nullopt;
}

std::optional<Sum> join_with_quotient(const Sum& sum, const Remainder& remainder, const Facts& facts) {
  const auto& [scale, a, d, quotient, partner, rest] = remainder;
  const Sum joined = rest + (scale * (a - (d * quotient)));
  const bool quotient_goes = has_factor(sum, partner) && !has_factor(joined, partner);
  if (quotient_goes) return joined;

  const bool is_all_constant = scale.terms.empty() && d.terms.empty() && !joined.overflowed;
  if (!is_all_constant) return std::nullopt;
  const Wide before = sum.coefficient_of(partner);
  const Wide after = joined.coefficient_of(partner);
  const bool quotient_shrinks = before * after > 0 && before * scale.constant > 0;
  return quotient_shrinks ? joined : join_under_modulo(sum, remainder, facts);
}

std::optional<Sum> recombine_once(const Sum& sum, const Facts& facts) {
  const auto may_hold_division = [](const Term& term) {
    return term.atom->op == Op::div || term.atom->op == Op::mod || term.atom->op == Op::mul;
  };
  if (std::ranges::count_if(sum.terms, may_hold_division) < 2) return std::nullopt;
  for (const Term& term : sum.terms) {
    for (const Expr& factor : factors_of(term.atom)) {
      if (factor->op != Op::mod) continue;
      const std::optional<Remainder> remainder = remainder_in(sum, term, factor, facts);
      std::optional<Sum> joined = remainder ? join_with_quotient(sum, *remainder, facts) : std::nullopt;
      if (joined && !joined->overflowed) return joined;
    }
  }
  return std::nullopt;
}

}  // namespace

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
