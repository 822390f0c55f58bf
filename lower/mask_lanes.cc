// The lanes of a vector cannot branch, so both sides of an If run, and its condition becomes the mask of their effects.
//
//   vectorized for l in 0..8:            becomes      vectorized for l in 0..8:
//     if l < n: b[l] = a[l] + 1                         b[l if l < n] = a[l if l < n] + 1
#include "lower/passes.h"

namespace taut::detail {
namespace {

Stmt masked(const Stmt& stmt, const Expr& mask) {
  if (stmt.empty()) return stmt;
  Rewriter add_mask{[&](const Expr& original, const Expr& e) {
                      return is_effect(original->op) && e->op == original->op ? with_guard(e, mask && guard_of(e)) : e;
                    },
                    [&](const Expr& e) { return !e->has_effect || is_true(mask); }};
  const auto with_masked_parts = [&] {
    const Stmt own = map_expressions(stmt, [&](const Expr& e) { return add_mask(e); });
    return map_children(own, [&](const Stmt& child) { return masked(child, mask); });
  };
  const auto has_no_lanes = []() -> Stmt { internal_error("a vectorized loop holds a statement that has no lanes"); };
  return match(
      stmt.node().kind,
      [&](const If& branch) {
        const Expr condition = add_mask(branch.condition);
        return block({masked(branch.then, mask && condition), masked(branch.otherwise, mask && !condition)});
      },
      [&](const Count& count) { return Stmt(Count{count.stage, mask}); },
      [&](const Store&) { return with_masked_parts(); },     //
      [&](const Evaluate&) { return with_masked_parts(); },  //
      [&](const Block&) { return with_masked_parts(); },     //
      [&](const Produce&) { return with_masked_parts(); },   //
      [&](const For&) { return with_masked_parts(); },       //
      [&](const Rounds&) { return has_no_lanes(); },         //
      [&](const Let&) { return has_no_lanes(); },            //
      [&](const Prefetch&) { return has_no_lanes(); },       //
      [&](const CallRoutine&) { return has_no_lanes(); },    //
      [&](const Sync&) { return has_no_lanes(); },           //
      [&](const WarpCall&) { return has_no_lanes(); },       //
      [&](const Allocate&) { return has_no_lanes(); },       //
      [&](const CallUnit&) { return has_no_lanes(); });
}

}  // namespace

Stmt mask_lanes(const Stmt& root) {
  const auto* loop = root.as<For>();
  if (!loop || loop->kind != LoopKind::vectorized) return map_children(root, mask_lanes);
  // Unrolling may have left a condition that is the same for all lanes.
  if (const auto* branch = loop->body.as<If>();
      branch && !uses(branch->condition, loop->variable) && !branch->condition->has_call) {
    return if_then(branch->condition, mask_lanes(loop->around(branch->then)),
                   mask_lanes(loop->around(branch->otherwise)));
  }
  return loop->around(masked(loop->body, boolean(true)));
}

}  // namespace taut::detail
