// Gathering facts, and the constant limits that follow from them.
#include "te/arith/facts.h"

#include "runtime/limits.h"
#include "te/tensor/definition.h"

namespace taut::detail {
namespace {

// These keep every question cheap. Beyond them the answer is looser, never wrong.
constexpr int deepest_recursion = 48;
constexpr int most_nested_cases = 2;
constexpr size_t most_relations = 96;
constexpr int most_conjuncts_at_each_end = 24;
constexpr int most_steps_in_a_case = 64;

}  // namespace

void Facts::bind(const Expr& variable, const Expr& begin, const Expr& end) {
  if (begin->op != Op::constant || end->op != Op::constant) assume_nonpositive(Sum::of(begin) - Sum::of(end) + 1);
  const Sum last = Sum::of(end) + -1;
  known_.ranges[variable] = {begin, last.overflowed ? end : last.expr()};
  forget();
}

void Facts::bound(const Expr& e, ConstantInterval limits) {
  ConstantInterval& known = known_.limits[e];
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
      if (std::ranges::all_of(conjuncts(operands[0]), [&](const Expr& e) { return is_assumed(e); })) {
        assume(operands[1]);
      }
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
      bound(a, {-unbounded, constant_bounds(b).max - gap});
      bound(b, {constant_bounds(a).min + gap, unbounded});
    }
    if (!constant_bounds(a).within(bounds_of_type(DType::i64)) ||
        !constant_bounds(b).within(bounds_of_type(DType::i64)))
      return;
  }
  const Sum difference = as_sum(a) - as_sum(b);
  if (comparison->op == Op::ne) {
    const ConstantInterval known = constant_bounds(difference);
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
    bound(term.atom, term.coefficient > 0 ? ConstantInterval{.max = -relation.constant}
                                          : ConstantInterval{.min = relation.constant});
    if (term.coefficient < 0 && relation.constant > 0 && is_arithmetic(term.atom)) {  // No factor is 0.
      for (const Expr& factor : factors_of(term.atom)) {
        if (constant_bounds(factor).min == 0) bound(factor, {.min = 1});
      }
    }
  }
  forget();
  for (const auto& [atom, k] : relation.terms) {
    if (atom->depth > deepest_recursion || known_.relations.size() > most_relations) continue;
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

Facts Facts::binding(const Expr& variable, const Expr& begin, const Expr& end) const {
  Facts more = *this;
  more.bind(variable, begin, end);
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

ConstantInterval Facts::constant_bounds(const Expr& e) const {
  if (e->type != DType::i64 || e->op == Op::constant) return atom_limits(e);
  if (const auto known = limits_cache_.find(e); known != limits_cache_.end()) return known->second;
  const ConstantInterval at_worst = is_arithmetic(e) ? bounds_of_type(DType::i64) : atom_limits(e);
  limits_cache_[e] = at_worst;  // A relation may lead back to it.
  return limits_cache_[e] = intersection(constant_bounds(Sum::of(e)), bounds_of_type(DType::i64));
}

ConstantInterval Facts::atom_limits(const Expr& atom) const {
  if (is_float(atom->type)) return {};
  if (atom->op == Op::constant) return {integer_value(atom), integer_value(atom)};
  if (const auto known = atom_cache_.find(atom); known != atom_cache_.end()) return known->second;
  ConstantInterval result = is_size(atom) ? ConstantInterval{0, max_size_var} : bounds_of_type(atom->type);
  if (const auto given = known_.limits.find(atom); given != known_.limits.end()) {
    result = intersection(result, given->second);
  }
  atom_cache_[atom] = result;  // A relation may lead back to this atom.
  if (depth_ >= deepest_recursion) return result;
  ++depth_;
  const ConstantInterval exact = unwrapped_limits(atom);
  --depth_;
  if (is_arithmetic(atom) || exact.within(bounds_of_type(atom->type))) result = intersection(result, exact);
  return atom_cache_[atom] = result;
}

ConstantInterval Facts::unwrapped_limits(const Expr& e) const {
  if (const Interval* range = range_of(e)) return {constant_bounds(range->min).min, constant_bounds(range->max).max};
  if (e->op == Op::select) return select_limits(e);
  if (e->op == Op::read) return range_of_read(e).limits;
  const OpClass kind = op_traits(e->op).kind;
  if (kind != OpClass::polynomial && kind != OpClass::arithmetic && kind != OpClass::conversion) return {};
  const ConstantInterval a = constant_bounds(e->operands.front());
  const ConstantInterval b = constant_bounds(e->operands.back());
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
    case Op::cast: return a;
    default: return {};
  }
}

// What is known of its tensor, and of the 0 that a read gives where its guard is false.
KnownRange Facts::range_of_read(const Expr& read) const {
  const KnownRange& known = read->as<Definition>().known[read->payload];
  const bool happens = std::ranges::all_of(conjuncts(guard_of(read)), [&](const Expr& e) { return is_assumed(e); });
  return happens ? known : KnownRange{hull({known.limits.min, known.limits.max, 0})};
}

ConstantInterval Facts::select_limits(const Expr& e) const {
  const auto side = [&](const Expr& condition, const Expr& value) {
    if (value->op == Op::constant || !may_look_into_cases()) return constant_bounds(value);
    return in_case(condition).constant_bounds(value);
  };
  const ConstantInterval a = side(e->operands[0], e->operands[1]);
  const ConstantInterval b = side(!e->operands[0], e->operands[2]);
  return {std::min(a.min, b.min), std::max(a.max, b.max)};
}

}  // namespace taut::detail
