#include "lower/visit.h"

namespace taut::detail {
namespace {

template <class T, class Kind>
concept Is = std::same_as<std::remove_const_t<T>, Kind>;

// The one list of each kind's parts, from which all walks follow. `kind` may be const or not.
void for_each_part(Is<StmtKind> auto& kind, const auto& on_expression, const auto& on_child) {
  match(
      kind,
      [&](Is<For> auto& loop) {
        on_expression(loop.begin);
        on_expression(loop.end);
        on_child(loop.body);
      },
      [&](Is<Rounds> auto& rounds) {
        on_expression(rounds.end);
        on_expression(rounds.condition);
        on_child(rounds.body);
      },
      [&](Is<Let> auto& let) {
        on_expression(let.value);
        on_child(let.body);
      },
      [&](Is<If> auto& branch) {
        on_expression(branch.condition);
        on_child(branch.then);
        on_child(branch.otherwise);
      },
      [&](Is<Store> auto& write) {
        std::ranges::for_each(write.values, on_expression);
        std::ranges::for_each(write.targets, on_expression);
      },
      [&](Is<Prefetch> auto& hint) { on_expression(hint.offset); },
      [&](Is<Evaluate> auto& evaluate) { on_expression(evaluate.value); },
      [&](Is<Block> auto& list) { std::ranges::for_each(list.statements, on_child); },
      [&](Is<Produce> auto& stage) {
        on_expression(stage.operations);
        on_expression(stage.bytes);
        on_child(stage.body);
      },
      [&](Is<Count> auto& count) { on_expression(count.guard); },
      [&](Is<CallRoutine> auto& call) {
        const auto on_window = [&](auto& window) {
          on_expression(window.offset);
          std::ranges::for_each(window.extents, on_expression);
          std::ranges::for_each(window.strides, on_expression);
        };
        std::ranges::for_each(call.inputs, on_window);
        std::ranges::for_each(call.outputs, on_window);
      },
      [&](Is<Sync> auto& /*sync*/) {},
      [&](Is<WarpCall> auto& call) {
        std::ranges::for_each(call.operands, on_expression);
        std::ranges::for_each(call.targets, on_expression);
      },
      [&](Is<Allocate> auto& /*allocate*/) {},
      [&](Is<CallUnit> auto& call) {
        on_expression(call.begin);
        on_expression(call.end);
      });
}

constexpr auto pass_over = [](const auto& /*part*/) {};

}  // namespace

std::vector<Stmt> children_of(const Stmt& stmt) {
  std::vector<Stmt> children;
  if (!stmt.empty()) for_each_part(stmt.node().kind, pass_over, [&](const Stmt& child) { children.push_back(child); });
  return children;
}

std::vector<Expr> expressions_of(const Stmt& stmt) {
  std::vector<Expr> exprs;
  if (!stmt.empty()) for_each_part(stmt.node().kind, [&](const Expr& e) { exprs.push_back(e); }, pass_over);
  return exprs;
}

Stmt map_children(const Stmt& stmt, const StmtFunction& function) {
  const std::vector<Stmt> before = children_of(stmt);
  std::vector<Stmt> after;
  for (const Stmt& child : before) after.push_back(child.empty() ? child : function(child));
  if (std::ranges::equal(before, after, &Stmt::same_as)) return stmt;
  StmtKind copy = stmt.node().kind;
  auto next = after.begin();
  for_each_part(copy, pass_over, [&](Stmt& child) { child = std::move(*next++); });
  return folded(std::move(copy));
}

Stmt map_expressions(const Stmt& stmt, const ExprFunction& function) {
  std::vector<Expr> exprs = expressions_of(stmt);
  bool has_changed = false;
  for (Expr& e : exprs) {
    const Expr before = std::exchange(e, function(e));
    has_changed |= !e.same_as(before);
  }
  if (!has_changed) return stmt;
  StmtKind copy = stmt.node().kind;
  auto next = exprs.begin();
  for_each_part(copy, [&](Expr& e) { e = std::move(*next++); }, pass_over);
  return folded(std::move(copy));
}

void visit(const Stmt& root, const std::function<void(const Stmt&)>& function) {
  if (root.empty()) return;
  function(root);
  for (const Stmt& child : children_of(root)) visit(child, function);
}

Stmt rewrite_bottom_up(const Stmt& root, const StmtFunction& rule) {
  const Stmt rebuilt = map_children(root, [&](const Stmt& child) { return rewrite_bottom_up(child, rule); });
  return rebuilt.empty() ? rebuilt : rule(rebuilt);
}

Stmt rewrite_expressions(const Stmt& root, Rewriter rewriter) {
  const ExprFunction function = [&](const Expr& e) { return rewriter(e); };
  return rewrite_bottom_up(root, [&](const Stmt& stmt) { return map_expressions(stmt, function); });
}

Stmt substitute(const Stmt& root, const Expr& variable, const Expr& value) {
  return rewrite_expressions(root, substitution({{variable, value}}));
}

std::vector<Expr> all_expressions(const Stmt& root) {
  std::vector<Expr> exprs;
  visit(root, [&](const Stmt& stmt) { std::ranges::copy(expressions_of(stmt), std::back_inserter(exprs)); });
  return exprs;
}

}  // namespace taut::detail
