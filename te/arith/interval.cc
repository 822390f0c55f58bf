#include "te/arith/interval.h"

#include <array>
#include <numeric>

#include "runtime/limits.h"

namespace taut::detail {
namespace {

constexpr int deepest_relaxation = 32;

Side opposite(Side side) { return side == Side::low ? Side::high : Side::low; }

// A null Expr stands for "no bound".
class Relaxer {
 public:
  Relaxer(const std::vector<Expr>& variables, const Facts& facts, Narrowing narrowing)
      : facts_(facts), narrowing_(narrowing) {
    for (const Expr& variable : variables) variables_.push_back(variable.shared().get());
    std::ranges::sort(variables_);
  }

  Expr bound(const Expr& e, Side side) {
    if (!varies(e)) return e;
    const Sum sum = Sum::of(e);
    std::vector<Expr> bounds;
    if (const Expr plain = termwise(sum, side); plain.defined()) bounds.push_back(plain);
    if (narrowing_ == Narrowing::by_guards) {
      for (const Sum* relation : facts_.relations().about(sum)) {
        if (const Expr narrowed = by_relation(sum, *relation, side); narrowed.defined()) bounds.push_back(narrowed);
      }
    }
    if (bounds.empty()) return constant_bound(e, side);
    const auto is_vast = [](const Expr& bound) { return std::abs(bound.as_int().value_or(0)) >= max_size_var / 1024; };
    if (!std::ranges::all_of(bounds, [](const Expr& bound) { return bound->op == Op::constant; })) {
      std::erase_if(bounds, is_vast);
    }
    return extremum(side == Side::high ? Op::min : Op::max, bounds, facts_);
  }

  Expr constant_bound(const Expr& e, Side side) const {
    const ConstantInterval limits = facts_.constant_bounds(e);
    const Wide limit = side == Side::high ? limits.max : limits.min;
    return std::max(limit, -limit) < (Wide{1} << 60) ? integer(static_cast<int64_t>(limit)) : Expr();
  }

 private:
  bool varies(const Expr& e) const {
    return e->has_effect || std::ranges::any_of(e->variables, [&](const Node* variable) {
             return std::ranges::binary_search(variables_, variable);
           });
  }

  Expr termwise(const Sum& sum, Side side) {
    Sum total{.constant = sum.constant, .overflowed = sum.overflowed};
    Sum fixed;  // Deep in a nest most terms are of the outer loops, and are added all at once.
    for (const auto& [atom, k] : sum.terms) {
      if (atom->op == Op::variable && !varies(atom)) {
        fixed.terms.push_back({atom, k});
        continue;
      }
      const Expr part = atom_bound(atom, k > 0 ? side : opposite(side));
      if (!part.defined()) return {};
      total = total + (Sum::of(part) * k);
    }
    total = total + fixed;
    return total.overflowed ? Expr() : total.expr();
  }

  // Given g <= 0, a * sum <= a * sum - b * g, for positive a and b that cancel a term.
  Expr by_relation(const Sum& sum, const Sum& relation, Side side) {
    const int64_t sign = side == Side::high ? 1 : -1;
    for (auto term = relation.terms.rbegin(); term != relation.terms.rend(); ++term) {
      const int64_t ours = sum.coefficient_of(term->atom) * sign;
      if (ours == 0 || (ours > 0) != (term->coefficient > 0) || !varies(term->atom)) continue;
      const int64_t common = std::gcd(ours, term->coefficient);
      const int64_t a = std::abs(term->coefficient) / common;
      const Expr scaled = termwise((sum * a) - (relation * (sign * std::abs(ours) / common)), side);
      if (!scaled.defined()) return {};
      return facts_.simplify((scaled + (side == Side::high ? 0 : a - 1)) / a);
    }
    return {};
  }

  Expr atom_bound(const Expr& atom, Side side) {
    if (!varies(atom)) return atom;
    ExprMap& known = known_[static_cast<size_t>(side)];
    if (const auto found = known.find(atom); found != known.end()) return found->second;
    known[atom] = constant_bound(atom, side);  // A relation may lead back to this atom.
    if (depth_ < deepest_relaxation) {
      ++depth_;
      if (const Expr result = open(atom, side); result.defined()) known[atom] = facts_.simplify(result);
      --depth_;
    }
    return known[atom];
  }

  Expr open(const Expr& atom, Side side) {
    if (const Interval* range = facts_.range_of(atom)) return bound(side == Side::high ? range->max : range->min, side);
    const std::vector<Expr>& operands = atom->operands;
    switch (atom->op) {
      case Op::min:
      case Op::max: return of_choices(atom->op, bound(operands[0], side), bound(operands[1], side), side);
      case Op::select: return of_select(operands[0], bound(operands[1], side), bound(operands[2], side), side);
      case Op::mul: return is_arithmetic(atom) ? of_product(atom, side) : Expr();
      case Op::div:
      case Op::mod: return of_division(atom, side);
      default: return {};
    }
  }

  static Expr of_choices(Op op, const Expr& a, const Expr& b, Side side) {
    if (a.defined() && b.defined()) return make(op, {a, b});
    const bool either_will_do = (op == Op::min) == (side == Side::high);
    if (!either_will_do) return {};
    return a.defined() ? a : b;
  }

  Expr of_select(const Expr& condition, const Expr& a, const Expr& b, Side side) const {
    if (!a.defined() || !b.defined()) return {};
    return varies(condition) ? make(side == Side::high ? Op::max : Op::min, {a, b}) : select(condition, a, b);
  }

  Expr of_product(const Expr& atom, Side side) {
    Expr result = integer(1);
    for (const Expr& factor : factors_of(atom)) {
      Expr part = facts_.constant_bounds(factor).min >= 0 ? bound(factor, side) : Expr();
      if (!part.defined()) return {};
      if (side == Side::low) part = max(part, 0);
      result = result * part;
    }
    return result;
  }

  Expr of_division(const Expr& atom, Side side) {
    const Expr& divisor = atom->operands[1];
    if (varies(divisor) || facts_.constant_bounds(divisor).min <= 0) return {};
    if (atom->op == Op::mod) return side == Side::high && divisor->op != Op::constant ? divisor - 1 : Expr();
    const Expr dividend = bound(atom->operands[0], side);
    return dividend.defined() ? quotient_of_bound(dividend, divisor) : Expr();
  }

  // Each choice is divided by itself, since their quotients are often simpler than they are, and easier to compare:
  // min(i - i / 2 * 2 + 4, i + 4) / 4 is 1.
  Expr quotient_of_bound(const Expr& dividend, const Expr& divisor) const {
    const bool is_choice = dividend->op == Op::min || dividend->op == Op::max;
    if (!is_choice || divisor->op != Op::constant) return dividend / divisor;
    std::vector<Expr> choices = choices_of(dividend, dividend->op);
    for (Expr& choice : choices) choice = choice / divisor;
    return extremum(dividend->op, choices, facts_);
  }

  std::vector<const Node*> variables_;  // Sorted, for lookup alone.
  const Facts& facts_;
  Narrowing narrowing_;
  std::array<ExprMap, 2> known_;
  int depth_ = 0;
};

}  // namespace

Expr relax(const Expr& e, Side side, const std::vector<Expr>& variables, const Facts& facts, Narrowing narrowing) {
  Relaxer relaxer(variables, facts, narrowing);
  const Expr bound = relaxer.bound(e, side);
  if (!bound.defined() || narrowing == Narrowing::none) return bound;
  // Terms that pull against each other are relaxed one by one, where the prover sees them together.
  const Expr limit = relaxer.constant_bound(e, side);
  if (!limit.defined() || std::abs(limit->payload) >= largest_constant_tile) return bound;
  return extremum(side == Side::high ? Op::min : Op::max, {bound, limit}, facts);
}

Expr extremum(Op op, const std::vector<Expr>& choices, const Facts& facts) {
  Expr result = choices[0];
  for (size_t k = 1; k < choices.size(); ++k) result = make(op, {result, choices[k]});
  return facts.simplify(result);
}

std::optional<Interval> solve_for(const Expr& variable, const Expr& condition) {
  const std::optional<Sum> excess = condition->has_effect ? std::nullopt : as_nonpositive(condition);
  const int64_t k = excess ? excess->coefficient_of(variable) : 0;
  if (!excess || k == 0) return std::nullopt;
  const Sum rest = excess->without(variable);
  const Facts none;
  if (uses(rest.expr(), variable) || !is_tame(rest)) return std::nullopt;
  if (k > 0) return Interval{.max = none.simplify((rest * -1).expr() / k)};
  return Interval{.min = none.simplify((rest + (-k - 1)).expr() / -k)};
}

bool is_tame(const Sum& sum) {
  const auto is_wild = [](const Expr& e) {
    if (e->op == Op::constant) {
      return e->type == DType::i64 && (e->payload > max_tensor_elements || e->payload < -max_tensor_elements);
    }
    return e->op == Op::cast || (is_polynomial(e->op) && !is_arithmetic(e));
  };
  return !sum.overflowed && std::ranges::none_of(post_order({sum.expr()}), is_wild);
}

bool is_affine(const Sum& sum) {
  return std::ranges::all_of(sum.terms, [](const Term& term) { return term.atom->op == Op::variable; });
}

}  // namespace taut::detail
