// Gathering facts, and the constant limits that follow from them.
#include "te/facts.h"

#include <numeric>

#include "runtime/limits.h"
#include "te/definition.h"

namespace taut::detail {
namespace {

// These keep every question cheap. Beyond them the answer is looser, never wrong.
constexpr int deepest_recursion = 48;
constexpr int most_nested_cases = 2;
constexpr int most_proof_steps = 96;
constexpr int most_conjuncts_at_each_end = 24;
constexpr int most_steps_in_a_case = 64;
constexpr int steps_per_case = 32;  // Of the proof that looks into it.

Wide saturated(Wide value) { return std::clamp(value, -unbounded, unbounded); }

Wide times(Wide a, Wide b) {
  if (a == 0 || b == 0) return 0;
  Wide result = 0;
  const bool is_infinite = __builtin_mul_overflow(a, b, &result) || std::max({a, -a, b, -b}) >= unbounded;
  if (is_infinite) return (a < 0) == (b < 0) ? unbounded : -unbounded;
  return saturated(result);
}

Wide quotient(Wide a, Wide positive) { return std::max(a, -a) >= unbounded ? a : floor_div(a, positive); }

Limits hull(std::initializer_list<Wide> values) { return {std::min(values), std::max(values)}; }
Limits intersection(const Limits& a, const Limits& b) { return {std::max(a.min, b.min), std::min(a.max, b.max)}; }

Limits quotient_limits(const Limits& a, const Limits& b) {
  if (b.min > 0) {
    const Wide most = std::max(b.max, b.min);  // Where the facts contradict one another, a range is backwards.
    return hull({quotient(a.min, b.min), quotient(a.min, most), quotient(a.max, b.min), quotient(a.max, most)});
  }
  return b.min == 0 ? hull({a.min, a.max, 0}) : hull({a.min, a.max, -a.min, -a.max});
}

Limits remainder_limits(const Limits& a, const Limits& b) {
  if (b.min > 0 && b.min == b.max && quotient(a.min, b.min) == quotient(a.max, b.min)) {
    const Wide block = quotient(a.min, b.min) * b.min;
    return {a.min - block, a.max - block};
  }
  const Limits any = hull({std::min<Wide>(b.min + 1, 0), std::max<Wide>(b.max - 1, 0)});
  return a.min >= 0 ? intersection(any, {-unbounded, a.max}) : any;
}

bool is_quotient_by_constant(const Expr& e) { return e->op == Op::div && e->operands[1].as_int().value_or(0) > 0; }

bool is_sure_to_happen(const Expr& effect, const Facts& facts) {
  return std::ranges::all_of(conjuncts(guard_of(effect)), [&](const Expr& e) { return facts.is_assumed(e); });
}

// What is known of its tensor, and of the 0 that a read gives where its guard is false.
KnownRange range_of_read(const Expr& read, const Facts& facts) {
  const KnownRange& known = read->as<Definition>().known[read->payload];
  return is_sure_to_happen(read, facts) ? known : KnownRange{hull({known.limits.min, known.limits.max, 0})};
}

}  // namespace

// Finds an upper bound of a sum whose terms depend on one another.
class Facts::Prover {
 public:
  explicit Prover(const Facts& facts) : facts_(facts) {}

  // A relation g <= 0 bounds `sum` by sum - k * g for any k > 0. Chaining relations is exponential, so a
  // proof uses one.
  Wide upper(const Sum& sum, bool may_use_relation = true) {
    if (sum.overflowed) return unbounded;
    Wide best = termwise(sum);
    if (sum.terms.empty() || --steps_left_ < 0 || (facts_.case_steps_left_ && --*facts_.case_steps_left_ < 0))
      return best;
    if (may_use_relation) {
      for (const Sum& relation : facts_.relations()) best = std::min(best, by_relation(sum, relation));
    }
    return std::min(best, by_expanding(sum, may_use_relation));
  }

 private:
  Wide termwise(const Sum& sum) const {
    Wide total = sum.constant;
    for (const auto& [atom, coefficient] : sum.terms) {
      const Limits limits = facts_.atom_limits(atom);
      const Wide part = times(coefficient, coefficient > 0 ? limits.max : limits.min);
      if (part >= unbounded) return unbounded;
      total += part;
    }
    return saturated(total);
  }

  Wide by_relation(const Sum& sum, const Sum& relation) {
    if (relation.terms.size() < 2) return unbounded;  // The atom's own limits have it.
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
      if (term->atom->op != Op::variable && term->atom->op != Op::mul && !is_related(term->atom, sum)) continue;
      if (const auto bound = expand(*term, sum, may_use_relation)) return *bound;
    }
    return unbounded;
  }

  bool is_related(const Expr& atom, const Sum& sum) const {
    const auto is_symbolic = [&](const Node* variable) {
      const auto range = std::ranges::find_if(
          facts_.known_.ranges, [&](const auto& entry) { return entry.first.shared().get() == variable; });
      return range != facts_.known_.ranges.end() && range->second.max->op != Op::constant;
    };
    return atom->has_data || std::ranges::any_of(atom->variables, is_symbolic) ||
           std::ranges::any_of(sum.terms, [&](const Term& other) {
             return !other.atom.same_as(atom) && share_variable(other.atom, atom);
           });
  }

  std::optional<Wide> expand(const Term& term, const Sum& sum, bool may_use_relation) {
    const Expr& atom = term.atom;
    const int64_t k = term.coefficient;
    const auto with = [&](const Sum& value) { return sum.without(atom) + (value * k); };
    const auto upper_with = [&](const Sum& value) { return upper(with(value), may_use_relation); };
    if (atom->op == Op::min || atom->op == Op::max) {
      const Wide a = upper_with(Sum::of(atom->operands[0]));
      const Wide b = upper_with(Sum::of(atom->operands[1]));
      return (atom->op == Op::min) == (k > 0) ? std::min(a, b) : std::max(a, b);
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

  std::optional<Sum> symbolic_bound(const Expr& atom, bool is_upper) const {
    if (const Interval* range = facts_.range_of(atom)) {
      const Expr& bound = is_upper ? range->max : range->min;
      if (bound->op != Op::constant) return Sum::of(bound);
    }
    if (const Expr& read = atom->op == Op::cast ? atom->operands[0] : atom; is_upper && read->op == Op::read) {
      if (const Expr bound = range_of_read(read, facts_).max; bound.defined()) return Sum::of(bound);
    }
    const bool is_symbolic_remainder = atom->op == Op::mod && atom->operands[1]->op != Op::constant;
    if (is_upper && is_symbolic_remainder && facts_.limits(atom->operands[1]).min > 0) {
      return Sum::of(atom->operands[1]) + -1;
    }
    return std::nullopt;
  }

  // Bounds the innermost factor, given that the others are not negative.
  std::optional<Sum> product_bound(const Expr& atom, bool is_upper) const {
    std::vector<Expr> others = factors_of(atom);
    const Expr last = others.back();
    others.pop_back();
    if (others.empty() || (last->op == Op::variable && is_size(*last.shared()))) return std::nullopt;
    if (std::ranges::any_of(others, [&](const Expr& e) { return facts_.limits(e).min < 0; })) return std::nullopt;
    if (last->op == Op::div && is_upper && facts_.limits(last->operands[1]).min > 0) {  // d * (a / d) <= a
      const auto divisor = std::ranges::find_if(others, [&](const Expr& e) { return e.same_as(last->operands[1]); });
      if (divisor != others.end()) {
        *divisor = last->operands[0];
        return product(others);
      }
    }
    if (const std::optional<Sum> bound = symbolic_bound(last, is_upper)) return product(others) * *bound;
    const Limits limits = facts_.limits(last);
    return product(others) * static_cast<int64_t>(is_upper ? limits.max : limits.min);
  }

  const Facts& facts_;
  int steps_left_ = most_proof_steps;
};

Limits limits_of(DType type) {
  if (is_float(type)) return {};
  if (type == DType::boolean) return {0, 1};
  const Wide count = Wide{1} << (8 * byte_size(type));
  return is_unsigned(type) ? Limits{0, count - 1} : Limits{-count / 2, (count / 2) - 1};
}

void Facts::bind(const Expr& variable, const Expr& begin, const Expr& end) {
  if (begin->op != Op::constant || end->op != Op::constant) assume_nonpositive(Sum::of(begin) - Sum::of(end) + 1);
  const Sum last = Sum::of(end) + -1;
  known_.ranges[variable] = {begin, last.overflowed ? end : last.expr()};
  forget();
}

void Facts::bound(const Expr& e, Limits limits) {
  Limits& known = known_.limits[e];
  known = intersection(known, limits);
  forget();
}

void Facts::assume(const Expr& condition) {
  std::vector<Expr> parts = conjuncts(condition);
  if (parts.size() > 2 * most_conjuncts_at_each_end) {  // The last branch of a long chain of selects.
    parts.erase(parts.begin() + most_conjuncts_at_each_end, parts.end() - most_conjuncts_at_each_end);
  }
  for (const Expr& part : parts) {
    if (is_assumed(part)) continue;
    known_.conditions.push_back(part);
    const std::vector<Expr>& operands = part->operands;
    if (part->op == Op::check) {
      if (std::ranges::all_of(conjuncts(operands[0]), [&](const Expr& e) { return is_assumed(e); }))
        assume(operands[1]);
    } else if (part->op == Op::logical_not && operands[0]->op == Op::logical_or && part->depth < deepest_recursion) {
      for (const Expr& side : operands[0]->operands) assume(!side);
    } else if (is_comparison(part->op) && is_integer(operands[0]->type)) {
      assume_comparison(part);
    }
  }
  forget();
}

void Facts::assume_comparison(const Expr& comparison) {
  const Expr& a = comparison->operands[0];
  const Expr& b = comparison->operands[1];
  if (a->type != DType::i64) {
    const int64_t gap = comparison->op == Op::lt ? 1 : 0;
    if (comparison->op != Op::ne) {
      bound(a, {-unbounded, limits(b).max - gap});
      bound(b, {limits(a).min + gap, unbounded});
    }
    if (!limits(a).within(limits_of(DType::i64)) || !limits(b).within(limits_of(DType::i64))) return;
  }
  const auto widened = [&](const Expr& e) {
    return Sum::of(e->type == DType::i64 ? e : simplify_around_effects(convert(DType::i64, e)));
  };
  const Sum difference = widened(a) - widened(b);
  if (comparison->op == Op::ne) {
    const Limits known = limits(difference);
    if (known.max == 0) assume_nonpositive(difference + 1);
    if (known.min == 0) assume_nonpositive((difference * -1) + 1);
    return;
  }
  assume_nonpositive(difference + (comparison->op == Op::lt ? 1 : 0));
  if (comparison->op == Op::eq) assume_nonpositive(difference * -1);
}

void Facts::assume_nonpositive(const Sum& sum) {
  if (sum.overflowed || sum.terms.empty()) return;
  const int64_t factor = sum.common_factor();
  Sum relation = sum.divided(factor);
  relation.constant = -floor_div(-sum.constant, factor);
  known_.relations.push_back(relation);
  if (const Term& term = relation.terms[0]; relation.terms.size() == 1) {
    bound(term.atom, term.coefficient > 0 ? Limits{.max = -relation.constant} : Limits{.min = relation.constant});
    if (term.coefficient < 0 && relation.constant > 0 && is_arithmetic(term.atom)) {  // No factor is 0.
      for (const Expr& factor : factors_of(term.atom)) {
        if (limits(factor).min == 0) bound(factor, {.min = 1});
      }
    }
  }
  forget();
  for (const auto& [atom, k] : relation.terms) {
    if (atom->depth > deepest_recursion || known_.relations.size() > most_proof_steps) continue;
    const Sum rest = relation.without(atom);
    if (atom->op == (k > 0 ? Op::max : Op::min)) {
      for (const Expr& choice : atom->operands) assume_nonpositive(rest + (Sum::of(choice) * k));
      return;
    }
    if (is_quotient_by_constant(atom)) {
      const int64_t c = atom->operands[1]->payload;
      assume_nonpositive((rest * c) + ((Sum::of(atom->operands[0]) + (k > 0 ? 1 - c : 0)) * k));
      return;
    }
  }
}

Facts Facts::assuming(const Expr& condition) const {
  Facts more = *this;
  more.assume(condition);
  return more;
}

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

void Facts::forget() {
  limits_cache_.clear();
  atom_cache_.clear();
  simplified_.clear();
  simplified_around_effects_.clear();
}

const Interval* Facts::range_of(const Expr& variable) const {
  const auto range = known_.ranges.find(variable);
  return range == known_.ranges.end() ? nullptr : &range->second;
}

Limits Facts::limits(const Sum& sum) const { return {-Prover(*this).upper(sum * -1), Prover(*this).upper(sum)}; }

Limits Facts::limits(const Expr& e) const {
  if (e->type != DType::i64 || e->op == Op::constant) return atom_limits(e);
  if (const auto known = limits_cache_.find(e); known != limits_cache_.end()) return known->second;
  const Limits at_worst = is_arithmetic(e) ? limits_of(DType::i64) : atom_limits(e);
  limits_cache_[e] = at_worst;  // A relation may lead back to it.
  return limits_cache_[e] = intersection(limits(Sum::of(e)), limits_of(DType::i64));
}

Limits Facts::atom_limits(const Expr& atom) const {
  if (is_float(atom->type)) return {};
  if (atom->op == Op::constant) return {integer_value(atom), integer_value(atom)};
  if (const auto known = atom_cache_.find(atom); known != atom_cache_.end()) return known->second;
  Limits result = atom->op == Op::variable && is_size(*atom.shared()) ? Limits{0, max_size_var} : limits_of(atom->type);
  if (const auto given = known_.limits.find(atom); given != known_.limits.end()) {
    result = intersection(result, given->second);
  }
  atom_cache_[atom] = result;  // A relation may lead back to this atom.
  if (depth_ >= deepest_recursion) return result;
  ++depth_;
  const Limits exact = unwrapped_limits(atom);
  --depth_;
  if (is_arithmetic(atom) || exact.within(limits_of(atom->type))) result = intersection(result, exact);
  return atom_cache_[atom] = result;
}

Limits Facts::unwrapped_limits(const Expr& e) const {
  if (const Interval* range = range_of(e)) return {limits(range->min).min, limits(range->max).max};
  if (e->op == Op::select) return select_limits(e);
  if (e->op == Op::read) return range_of_read(e, *this).limits;
  if (e->op < Op::add || e->op > Op::cast) return {};
  const Limits a = limits(e->operands.front());
  const Limits b = limits(e->operands.back());
  switch (e->op) {
    case Op::add: return {a.min + b.min, a.max + b.max};
    case Op::sub: return {a.min - b.max, a.max - b.min};
    case Op::mul: return hull({times(a.min, b.min), times(a.min, b.max), times(a.max, b.min), times(a.max, b.max)});
    case Op::neg: return {-a.max, -a.min};
    case Op::div: return quotient_limits(a, b);
    case Op::mod: return remainder_limits(a, b);
    case Op::min: return {std::min(a.min, b.min), std::min(a.max, b.max)};
    case Op::max: return {std::max(a.min, b.min), std::max(a.max, b.max)};
    case Op::abs: return {std::max({a.min, -a.max, Wide{0}}), std::max(-a.min, a.max)};
    default: return a;
  }
}

Limits Facts::select_limits(const Expr& e) const {
  const auto side = [&](const Expr& condition, const Expr& value) {
    if (value->op == Op::constant || !may_look_into_cases()) return limits(value);
    return in_case(condition).limits(value);
  };
  const Limits a = side(e->operands[0], e->operands[1]);
  const Limits b = side(!e->operands[0], e->operands[2]);
  return {std::min(a.min, b.min), std::max(a.max, b.max)};
}

bool Facts::proves_nonpositive(const Sum& sum) const {
  if (Prover(*this).upper(sum) <= 0) return true;
  // A quotient by a size has no linear bound, but multiplying through by the size removes it.
  for (const auto& [atom, k] : sum.terms) {
    if (atom->op != Op::div || std::abs(k) != 1 || atom->operands[1]->op == Op::constant) continue;
    if (limits(atom->operands[1]).min <= 0) continue;
    const Sum a = Sum::of(atom->operands[0]);
    const Sum d = Sum::of(atom->operands[1]);
    const Sum rest = sum.without(atom);
    return proves_nonpositive(k > 0 ? a + ((rest + -1) * d) + 1 : (rest * d) - a);
  }
  return false;
}

}  // namespace taut::detail
