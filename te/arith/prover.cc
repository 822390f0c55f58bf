// The prover finds an upper bound of a sum whose terms depend on one another. It takes the best of three ways:
//
//   term by term     8 * i + j, with i < 4 and j < 8,         is at most 31.
//   by a relation    8 * i + j - n, given 8 * i + j < n,      is at most -1: the relation is subtracted.
//   by expanding     j - n, with j < min(n, 8),               is at most -1: j gives way to its bound, and n cancels.
//
// The last two leave a new sum, which is bounded in the same way until the allowance of steps is spent.
#include <numeric>

#include "te/arith/facts.h"

namespace taut::detail {
namespace {

// These keep every question cheap. Beyond them the answer is looser, never wrong.
constexpr int most_proof_steps = 96;
constexpr size_t long_sum_terms = 12;
constexpr int steps_per_case = 32;  // Of the proof that looks into it.

}  // namespace

class Facts::Prover {
 public:
  explicit Prover(const Facts& facts) : facts_(facts) {}

  // Chaining relations takes exponential time, so a proof uses one.
  Wide upper(const Sum& sum, bool may_use_relation = true) {
    if (sum.overflowed) return unbounded;
    Wide best = termwise(sum);
    if (sum.terms.empty() || !take_step()) return best;
    if (may_use_relation) {
      for (const Sum* relation : facts_.relations().about(sum)) best = std::min(best, by_relation(sum, *relation));
    }
    return std::min(best, by_expanding(sum, may_use_relation));
  }

  Wide termwise(const Sum& sum) const {
    if (sum.overflowed) return unbounded;
    Wide total = sum.constant;
    for (const auto& [atom, coefficient] : sum.terms) {
      const ConstantInterval limits = facts_.atom_bounds(atom);
      const Wide part = times(coefficient, coefficient > 0 ? limits.max : limits.min);
      if (part >= unbounded) return unbounded;
      total += part;
    }
    return saturated(total);
  }

 private:
  bool take_step() { return --steps_left_ >= 0 && (!facts_.case_steps_left_ || --*facts_.case_steps_left_ >= 0); }

  // Given g <= 0, a * sum <= a * sum - b * g. This tries the positive a and b that cancel each common atom.
  Wide by_relation(const Sum& sum, const Sum& relation) {
    if (relation.terms.size() < 2) return unbounded;  // The atom's own limits have it.
    // A long relation would leave more terms than it cancels, and take long to subtract.
    if (relation.terms.size() > sum.terms.size() + long_sum_terms) return unbounded;
    Wide best = unbounded;
    std::pair<int64_t, int64_t> tried;
    for (const auto& [atom, theirs] : relation.terms) {
      const int64_t ours = sum.coefficient_of(atom);
      if (ours == 0 || (ours > 0) != (theirs > 0)) continue;
      const int64_t common = std::gcd(ours, theirs);
      const std::pair scales(std::abs(theirs) / common, std::abs(ours) / common);
      if (std::exchange(tried, scales) == scales) continue;
      best = std::min(best, quotient(upper((sum * scales.first) - (relation * scales.second), false), scales.first));
    }
    return best;
  }

  // Opens up the innermost atom that might cancel against another term.
  Wide by_expanding(const Sum& sum, bool may_use_relation) {
    if (sum.terms.size() < 2) return unbounded;
    for (auto term = sum.terms.rbegin(); term != sum.terms.rend(); ++term) {
      if (term->atom->op != Op::variable && term->atom->op != Op::mul && !may_cancel(term->atom, sum)) continue;
      if (const auto bound = expand(*term, sum, may_use_relation)) return *bound;
    }
    return unbounded;
  }

  // Otherwise expanding the atom gives no more than its constant bounds did.
  bool may_cancel(const Expr& atom, const Sum& sum) const {
    const auto is_symbolic = [&](const Node* variable) {
      const Interval* range = facts_.known_.ranges.find(*variable);
      return range && range->max->op != Op::constant;
    };
    return atom->has_data || (atom->has_axis && std::ranges::any_of(atom->variables, is_symbolic)) ||
           std::ranges::any_of(sum.terms, [&](const Term& other) {
             return !other.atom.same_as(atom) && share_variable(other.atom, atom);
           });
  }

  // The bound of the sum with one atom replaced by what bounds it. There is none if nothing does.
  std::optional<Wide> expand(const Term& term, const Sum& sum, bool may_use_relation) {
    const Expr& atom = term.atom;
    const int64_t k = term.coefficient;
    const auto with = [&](const Sum& value) { return sum.without(atom) + (value * k); };
    const auto upper_with = [&](const Sum& value) { return upper(with(value), may_use_relation); };
    if (atom->op == Op::min || atom->op == Op::max) {
      const Wide a = upper_with(Sum::of(atom->operands[0]));
      const Wide b = upper_with(Sum::of(atom->operands[1]));
      // min(x, y) is at most each of the two, but max(x, y) only at most the greater.
      const bool either_will_do = (atom->op == Op::min) == (k > 0);
      return either_will_do ? std::min(a, b) : std::max(a, b);
    }
    if (atom->op == Op::select && facts_.may_look_into_cases()) {
      steps_left_ -= steps_per_case;
      const auto side = [&](const Expr& condition, const Expr& value) {
        return Prover(facts_.in_case(condition)).upper(with(Sum::of(value)), may_use_relation);
      };
      return std::max(side(atom->operands[0], atom->operands[1]), side(!atom->operands[0], atom->operands[2]));
    }
    if (is_quotient_by_constant(atom)) {  // a - (c - 1) <= c * (a / c) <= a
      const int64_t c = atom->operands[1]->payload;
      const Sum scaled = Sum::of(atom->operands[0]) + (k > 0 ? 0 : 1 - c);
      return quotient(upper((sum.without(atom) * c) + (scaled * k), may_use_relation), c);
    }
    const std::optional<Sum> bound = atom->op == Op::mul ? product_bound(atom, k > 0) : symbolic_bound(atom, k > 0);
    return bound ? std::optional(upper_with(*bound)) : std::nullopt;
  }

  // The end of a loop, what is known of a tensor of indices, or n - 1 for x % n.
  std::optional<Sum> symbolic_bound(const Expr& atom, bool is_upper) const {
    if (const Interval* range = facts_.range_of(atom)) {
      const Expr& bound = is_upper ? range->max : range->min;
      if (bound->op != Op::constant) return Sum::of(bound);
    }
    if (const Expr& read = atom->op == Op::cast ? atom->operands[0] : atom; is_upper && read->op == Op::read) {
      if (const Expr bound = facts_.range_of_read(read).max; bound.defined()) return Sum::of(bound);
    }
    const bool is_symbolic_remainder = atom->op == Op::mod && atom->operands[1]->op != Op::constant;
    if (is_upper && is_symbolic_remainder && facts_.constant_bounds(atom->operands[1]).min > 0) {
      return Sum::of(atom->operands[1]) + -1;
    }
    return std::nullopt;
  }

  // Bounds the innermost factor, given that the others are not negative.
  std::optional<Sum> product_bound(const Expr& atom, bool is_upper) const {
    std::vector<Expr> others = factors_of(atom);
    const Expr last = others.back();
    others.pop_back();
    if (others.empty() || is_size(last)) return std::nullopt;
    if (std::ranges::any_of(others, [&](const Expr& e) { return facts_.constant_bounds(e).min < 0; })) {
      return std::nullopt;
    }
    if (last->op == Op::div && is_upper && facts_.constant_bounds(last->operands[1]).min > 0) {  // d * (a / d) <= a
      const auto divisor = std::ranges::find_if(others, [&](const Expr& e) { return e.same_as(last->operands[1]); });
      if (divisor != others.end()) {
        *divisor = last->operands[0];
        return product(others);
      }
    }
    if (const std::optional<Sum> bound = symbolic_bound(last, is_upper)) return product(others) * *bound;
    const ConstantInterval limits = facts_.constant_bounds(last);
    return product(others) * static_cast<int64_t>(is_upper ? limits.max : limits.min);
  }

  const Facts& facts_;
  int steps_left_ = most_proof_steps;
};

ConstantInterval Facts::constant_bounds(const Sum& sum) const {
  // Relations bound a long sum of sizes by other sizes, and hardly ever by a constant.
  if (sum.terms.size() > long_sum_terms &&
      std::ranges::all_of(sum.terms, [](const Term& t) { return is_size(t.atom); })) {
    return {-Prover(*this).termwise(sum * -1), Prover(*this).termwise(sum)};
  }
  return {-Prover(*this).upper(sum * -1), Prover(*this).upper(sum)};
}

bool Facts::proves_nonpositive(const Sum& sum) const {
  Prover prover(*this);
  if (!sum.overflowed && (prover.termwise(sum) <= 0 || prover.upper(sum) <= 0)) return true;
  // A quotient by a size has no linear bound, but multiplying through by the size removes it.
  for (const auto& [atom, k] : sum.terms) {
    if (atom->op != Op::div || std::abs(k) != 1 || atom->operands[1]->op == Op::constant) continue;
    if (constant_bounds(atom->operands[1]).min <= 0) continue;
    const Sum a = Sum::of(atom->operands[0]);
    const Sum d = Sum::of(atom->operands[1]);
    const Sum rest = sum.without(atom);
    if (k > 0) return proves_nonpositive(a + ((rest + -1) * d) + 1);  // a / d <= r  is  a < (r + 1) * d
    return proves_nonpositive((rest * d) - a);                        // r <= a / d  is  r * d <= a
  }
  return false;
}

}  // namespace taut::detail
