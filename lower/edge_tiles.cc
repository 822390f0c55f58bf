// Lets the edge tiles of a reduction run the same code as the others, so that a matrix product of symbolic sizes needs
// one copy of its inner loop. The guards of the tails move from the updates onto the loads:
//
//   for k: unrolled for r in 0..4:                       for k: unrolled for r in 0..4:
//     if i + r < n:                          becomes       tile[r] += a[i + (i + r < n ? r : 0), k]
//       tile[r] += a[i + r, k]
//
// An unused row reads the first row again, and an unused lane reads zero. What they add up is never written out.
#include "lower/edge_tiles.h"

namespace taut::detail {
namespace {

class TailRemover {
 public:
  TailRemover(const std::vector<Expr>& tile_variables, const std::vector<Expr>& element_guards)
      : tile_variables_(tile_variables), element_guards_(element_guards) {}

  // The extra updates must be such that no one can see them.
  bool can_remove_from(const Stmt& nest) const {
    const Effects& effects = effects_of(nest);
    bool can = !effects.may_fail && !effects.calls_functions;
    visit(nest, [&](const Stmt& stmt) { can = can && allows_extra_updates(stmt); });
    return can;
  }

  // `tails` are the conditions that were taken off the Ifs around the statement.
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

  // The loads keep this much of their guards. It follows from the loops around, but that may be too hard to prove.
  Expr first_exists(const Stmt& nest) const {
    ExprMap first;
    for (const Expr& variable : tile_variables_) first[variable] = integer(0);
    Expr exists = boolean(true);
    visit(nest, [&](const Stmt& stmt) {
      for (const Expr& part : stmt.as<If>() ? conjuncts(stmt.as<If>()->condition) : std::vector<Expr>()) {
        if (is_symbolic_tail(part)) exists = exists && substitute(part, first);
      }
    });
    return exists;
  }

 private:
  bool allows_extra_updates(const Stmt& stmt) const {
    if (const auto* loop = stmt.as<For>()) {
      const auto is_same_for_all = [&](const Expr& e) { return !e->has_effect && !uses_any(e, tile_variables_); };
      return is_same_for_all(loop->begin) && is_same_for_all(loop->end);
    }
    if (const auto* branch = stmt.as<If>()) {
      return !branch->condition->has_effect &&
             std::ranges::all_of(conjuncts(branch->condition), [&](const Expr& e) { return holds_for_a_prefix(e); });
    }
    if (const auto* list = stmt.as<Block>()) return list->buffers.empty();
    return stmt.as<Store>() || stmt.as<Prefetch>();
  }

  // Whether a condition that holds for some accumulator also holds for those before it, as i + r < n does.
  bool holds_for_a_prefix(const Expr& condition) const {
    if (!uses_any(condition, tile_variables_)) return true;
    const std::optional<Sum> excess = as_nonpositive(condition);
    const auto rises = [&](const Term& term) { return term.coefficient > 0 && contains(tile_variables_, term.atom); };
    return excess && std::ranges::all_of(excess->partition(tile_variables_).first.terms, rises);
  }

  bool is_symbolic_tail(const Expr& condition) const {
    return uses_any(condition, tile_variables_) && contains(element_guards_, condition) && uses_size(condition);
  }

  Expr made_safe(const Expr& access, const std::vector<Expr>& tails, const Expr& lane) const {
    // Tails hold for a prefix, so a load that does not depend on a variable is safe if they hold where that is 0.
    ExprMap unused;
    for (const Expr& variable : tile_variables_) {
      if (!uses(access, variable)) unused[variable] = integer(0);
    }
    Expr lane_exists = boolean(true);
    Expr row_exists = boolean(true);
    for (const Expr& tail : tails) {
      const Expr condition = substitute(tail, unused);
      Expr& group = lane.defined() && uses(condition, lane) ? lane_exists : row_exists;
      group = group && condition;
    }
    ExprMap own_or_first_row, first_row;
    for (const Expr& variable : tile_variables_) {
      if (!uses(row_exists, variable)) continue;
      own_or_first_row[variable] = make(Op::select, {row_exists, variable, integer(0)});
      first_row[variable] = integer(0);
    }
    // The zeros must be there even if the guard goes: stale memory holds denormals, on which arithmetic is slow.
    const Expr guarded = with_guard(access, substitute(row_exists, first_row) && lane_exists && guard_of(access));
    return substitute(make(Op::select, {lane_exists, guarded, zero(access->type)}), own_or_first_row);
  }

  const std::vector<Expr>& tile_variables_;
  const std::vector<Expr>& element_guards_;
};

}  // namespace

Stmt without_tail_guards(const Stmt& nest, const std::vector<Expr>& tile_variables,
                         const std::vector<Expr>& element_guards) {
  const TailRemover remover(tile_variables, element_guards);
  return remover.can_remove_from(nest) ? if_then(remover.first_exists(nest), remover.remove(nest)) : nest;
}

}  // namespace taut::detail
