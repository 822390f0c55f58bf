#include "lower/steady_state.h"

#include <unordered_set>

#include "te/arith/interval.h"

namespace taut::detail {
namespace {

// These keep the search cheap. What lies beyond them just keeps its guard.
constexpr size_t most_steady_conditions = 16;
constexpr size_t most_guards_tried = 256;
constexpr int deepest_steady_condition = 16;

// sum <= 0, with each term on the side where it is positive: i - n + 8 <= 0 becomes i + 8 <= n.
Expr as_inequality(const Sum& sum) {
  Sum left{.constant = std::max<int64_t>(sum.constant, 0)};
  std::ranges::copy_if(sum.terms, std::back_inserter(left.terms),
                       [](const Term& term) { return term.coefficient > 0; });
  return left.expr() <= (left - sum).expr();
}

class SteadyStateFinder {
 public:
  SteadyStateFinder(const For& loop, const Facts& facts) : loop_(loop), steady_{.facts = facts} {}

  void search(const Stmt& stmt, const Facts& facts) {
    if (const auto* inner = stmt.as<For>()) return search_loop(*inner, facts);
    if (const auto* let = stmt.as<Let>()) rolled_variables_.push_back(let->variable);  // It is not known out here.
    // An If that is the same for all lanes and copies is as far out as it can be already.
    if (const auto* branch = stmt.as<If>(); branch && uses_any(branch->condition, spread_variables_)) {
      want(branch->condition, facts);
    }
    if (stmt.as<Store>()) {
      for (const Expr& e : post_order(expressions_of(stmt))) {
        if (is_effect(e->op)) want(guard_of(e), facts);
        if (e->op == Op::check) want(e->operands[1], facts);
        if (e->op == Op::load) want_unclamped(offset_of(e), facts);
      }
    }
    for (const Stmt& child : children_of(stmt)) search(child, facts);
  }

  SteadyState result() && { return std::move(steady_); }

 private:
  void search_loop(const For& inner, const Facts& facts) {
    std::vector<Expr>& variables = is_rolled(inner.kind) ? rolled_variables_ : spread_variables_;
    steady_.is_innermost &= !is_rolled(inner.kind);
    steady_.has_vectors |= inner.kind == LoopKind::vectorized;
    variables.push_back(inner.variable);
    search(inner.body, inner.inside(facts));
    std::erase_if(variables, [&](const Expr& variable) { return variable.same_as(inner.variable); });
  }

  // The lanes of a[min(i + l, n)] are contiguous only where the clamp does nothing, so i + l <= n is wanted. In
  // a[i < n ? i : i % n] it is the condition. Gives the index without its clamps, which a clamp round it then sees.
  Expr want_unclamped(const Expr& index, const Facts& facts) {
    ExprMap unclamped;
    for (const Term& term : Sum::of(index).terms) {
      const Expr& e = term.atom;
      const bool is_border = e->op == Op::select && e->operands[2]->op != Op::constant;  // Unlike an edge tile's row.
      if (is_border && e->depth <= deepest_steady_condition) want(e->operands[0], facts);
      const bool is_clamp = (e->op == Op::min || e->op == Op::max) && uses_any(e, spread_variables_);
      if (!is_clamp || e->depth > deepest_steady_condition) continue;
      const bool first_varies = uses_any(e->operands[0], spread_variables_);
      const Expr varying = want_unclamped(e->operands[first_varies ? 0 : 1], facts);
      const Expr& edge = e->operands[first_varies ? 1 : 0];
      want(e->op == Op::min ? varying <= edge : edge <= varying, facts);
      unclamped[e] = varying;
    }
    return unclamped.empty() ? index : substitute(index, std::move(unclamped));
  }

  bool is_full() const {
    return steady_.conditions.size() >= most_steady_conditions || tried_.size() >= most_guards_tried;
  }

  void want(const Expr& condition, const Facts& facts) {
    if (is_full()) return;
    for (const Expr& part : conjuncts(condition)) {
      const bool is_neither = part->op == Op::logical_not && part->operands[0]->op == Op::logical_or;
      if (is_neither && part->depth < deepest_steady_condition) {  // !(a || b) is !a && !b.
        for (const Expr& side : part->operands[0]->operands) want(!side, facts);
        continue;
      }
      const bool is_settled_here = uses(part, loop_.variable) && !uses_any(part, rolled_variables_);
      if (is_settled_here && tried_.insert(part).second && !part->has_effect) require_of_all(part, facts);
    }
  }

  // Adds the condition under which an inequality holds for its worst lane or copy.
  void require_of_all(const Expr& inequality, const Facts& facts) {
    const std::optional<Sum> excess = as_nonpositive(inequality);
    if (!excess || !is_tame(*excess) || is_full()) return;
    const Expr worst = relax(excess->expr(), Side::high, spread_variables_, facts, Narrowing::none);
    if (!worst.defined()) return;
    for (const Expr& choice : choices_of(worst, Op::max)) {
      const Expr needed = steady_.facts.simplify(as_inequality(Sum::of(choice)));
      if (needed->op == Op::constant) continue;
      std::erase_if(steady_.conditions, [&](const Expr& earlier) { return Facts().assuming(needed).proves(earlier); });
      steady_.conditions.push_back(needed);
      steady_.facts.assume(needed);
    }
  }

  const For& loop_;
  SteadyState steady_;
  // Of the inner loops around the statement at hand. A spread loop is vectorized or unrolled.
  std::vector<Expr> rolled_variables_, spread_variables_;
  std::unordered_set<Expr> tried_;
};

}  // namespace

SteadyState steady_state_of(const For& loop, const Stmt& part, const Facts& facts) {
  SteadyStateFinder finder(loop, facts);
  finder.search(part, facts);
  return std::move(finder).result();
}

}  // namespace taut::detail
