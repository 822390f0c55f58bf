#include "lower/tile_updates.h"

#include <ranges>

#include "te/arith/facts.h"

namespace taut::detail {
namespace {

// A load that is done for some accumulator is also done for those before it. So one that does not depend on a
// variable is safe if the tails hold where that variable is 0.
class TailRemover {
 public:
  TailRemover(const std::vector<Expr>& places, const std::vector<Expr>& steps) : places_(places), steps_(steps) {}

  bool can_remove_from(const Stmt& nest) const {
    bool can = true;
    visit(nest, [&](const Stmt& stmt) {
      const auto* list = stmt.as<Block>();
      can = can && !stmt.as<Produce>() && !stmt.as<Count>() && (!list || list->buffers.empty());
      const std::vector<Expr> exprs = expressions_of(stmt);
      for (const Expr& e : post_order(exprs)) can = can && e->op != Op::call && e->op != Op::check;
      for (const Expr& e : exprs) {
        if (stmt.as<For>()) can = can && !e->has_effect && !uses_any(e, places_);
        if (stmt.as<If>()) can = can && !e->has_effect && std::ranges::all_of(conjuncts(e), holds_for_a_prefix());
      }
    });
    return can;
  }

  Stmt remove(const Stmt& stmt, std::vector<Expr> tails = {}, const Expr& lane = {}) const {
    if (const auto* branch = stmt.as<If>()) {
      std::vector<Expr> kept;
      for (const Expr& part : conjuncts(branch->condition)) (is_symbolic_tail(part) ? tails : kept).push_back(part);
      return if_then(conjunction(kept), remove(branch->then, tails, lane));
    }
    if (const auto* write = stmt.as<Store>(); write && !tails.empty()) {
      const auto rule = [&](const Expr& original, const Expr& e) {
        return original->op == Op::load && !contains(write->targets, original) ? made_safe(e, tails, lane) : e;
      };
      return Store{write->targets, Rewriter{rule, [](const Expr& e) { return !e->has_data; }}(write->values)};
    }
    const auto* loop = stmt.as<For>();
    const Expr& inner_lane = loop && loop->kind == LoopKind::vectorized ? loop->variable : lane;
    return map_children(stmt, [&](const Stmt& child) { return remove(child, tails, inner_lane); });
  }

 private:
  std::function<bool(const Expr&)> holds_for_a_prefix() const {
    return [this](const Expr& condition) {
      const std::optional<Sum> excess = as_nonpositive(condition);
      const auto rises = [&](const Term& term) { return term.coefficient > 0 && contains(places_, term.atom); };
      return !uses_any(condition, places_) ||
             (excess && std::ranges::all_of(excess->partition(places_).first.terms, rises));
    };
  }

  bool is_symbolic_tail(const Expr& condition) const {
    return uses_any(condition, places_) && !uses_any(condition, steps_) && uses_size(condition);
  }

  Expr made_safe(const Expr& access, const std::vector<Expr>& tails, const Expr& lane) const {
    ExprMap unused;
    for (const Expr& place : places_) {
      if (!uses(access, place)) unused[place] = integer(0);
    }
    Expr mask = boolean(true);
    Expr rows = boolean(true);
    for (const Expr& tail : tails) {
      const Expr condition = substitute(tail, unused);
      Expr& group = lane.defined() && uses(condition, lane) ? mask : rows;
      group = group && condition;
    }
    ExprMap clamped, first;
    for (const Expr& place : places_) {
      if (!uses(rows, place)) continue;
      clamped[place] = make(Op::select, {rows, place, integer(0)});
      first[place] = integer(0);
    }
    // The zeros must be there even if the guard goes: stale memory holds denormals, on which arithmetic is slow.
    const Expr guarded = with_guard(access, substitute(rows, first) && mask && guard_of(access));
    return substitute(make(Op::select, {mask, guarded, zero(access->type)}), clamped);
  }

  const std::vector<Expr>& places_;
  const std::vector<Expr>& steps_;
};

// Whether it never falls from one update of an accumulator to the next.
bool only_rises(const Expr& position, const Nest& nest, size_t first, const Facts& facts) {
  const bool narrows = position->op == Op::cast && position->operands[0]->type == DType::i64;
  const Expr& wide = narrows ? position->operands[0] : position;
  if (wide->has_effect || wide->type != DType::i64 ||
      !facts.constant_bounds(wide).within(bounds_of_type(position->type))) {
    return false;
  }
  const Sum sum = Sum::of(wide);
  Wide rewind = 0;  // How far it falls when the loops so far start again.
  for (const Loop& loop : nest.loops | std::views::drop(first) | std::views::reverse) {
    const bool is_lane = &loop == &nest.loops.back() && loop.kind == LoopKind::vectorized;
    if (!loop.reduces() || is_lane || loop.extent.as_int() == 1) continue;
    const int64_t step = sum.coefficient_of(loop.variable);
    if (sum.overflowed || step < rewind || uses(sum.without(loop.variable).expr(), loop.variable)) return false;
    rewind += Wide{step} * std::clamp<Wide>(facts.constant_bounds(loop.extent).max - 1, 0, INT64_MAX);
  }
  return true;
}

}  // namespace

Stmt without_tail_guards(const Stmt& nest, const std::vector<Expr>& places, const std::vector<Expr>& steps) {
  const TailRemover remover(places, steps);
  return remover.can_remove_from(nest) ? remover.remove(nest) : nest;
}

std::vector<Expr> without_tie_breaks(const Nest& nest, size_t first, const std::vector<Expr>& next) {
  ExprMap known;
  for (size_t k = 0; k < next.size(); ++k) {
    const Expr& kept = nest.combiner.state[k];
    if (!is_integer(kept->type) || next[k]->op != Op::select || !next[k]->operands[2].same_as(kept)) continue;
    const Expr& position = next[k]->operands[1];
    const Facts facts = LoopLevel{&nest, nest.loops.size()}.context().facts();
    if (std::ranges::any_of(nest.combiner.state, [&](const Expr& member) { return uses(position, member); })) continue;
    if (!only_rises(position, nest, first, facts) || nest.combiner.identity[k]->op != Op::constant) continue;
    if (facts.constant_bounds(position).min < integer_value(nest.combiner.identity[k])) continue;
    known[make(Op::lt, {position, kept})] = boolean(false);
    known[make(Op::le, {kept, position})] = boolean(true);
  }
  return replacement(known)(next);
}

}  // namespace taut::detail
