#include "te/expr/walk.h"

#include <span>

namespace taut::detail {
namespace {

// Visits each node after its operands. It passes over those that `may_enter` turns down, with all below them.
void walk(const std::vector<Expr>& roots, auto may_enter, auto visit) {
  NodeSet seen;
  std::vector<std::pair<const Expr*, size_t>> path;  // Each node, and how many of its operands are entered.
  const auto enter = [&](const Expr& e) {
    if (!may_enter(e) || !seen.insert(node_of(e))) return;
    if (path.empty()) path.reserve(e->depth);
    path.emplace_back(&e, 0);
  };
  for (const Expr& root : roots) {
    for (enter(root); !path.empty();) {
      auto& [e, entered] = path.back();
      if (entered < (*e)->operands.size()) {
        enter((*e)->operands[entered++]);
      } else {
        visit(*e);
        path.pop_back();
      }
    }
  }
}

}  // namespace

std::vector<Expr> post_order(const std::vector<Expr>& roots) {
  constexpr size_t usual_nodes = 32;
  std::vector<Expr> order;
  order.reserve(usual_nodes);
  walk(roots, [](const Expr& /*e*/) { return true; }, [&](const Expr& e) { order.push_back(e); });
  return order;
}

std::vector<Expr> find_all(const std::vector<Expr>& roots, Op op) {
  std::vector<Expr> found;
  const auto may_hold_one = [needs_effect = is_effect(op)](const Expr& e) { return e->has_effect || !needs_effect; };
  walk(roots, may_hold_one, [&](const Expr& e) {
    if (e->op == op) found.push_back(e);
  });
  return found;
}

// A depth-first walk with a stack of its own, since an expression may be 100,000 deep. `enter` either has the result of
// a node at once or starts a frame for it. A frame gathers the results of its operands, and then applies the rule.
Expr Rewriter::operator()(const Expr& root) {
  struct Frame {
    Expr original;
    size_t first_result;    // Where those of its operands start.
    bool replaced = false;  // It waits for the rewrite of its replacement, not for an operand.
  };
  if (skip && skip(root)) return root;
  if (const auto* known = done.find(root)) return known->second;
  std::vector<Frame> path;
  std::vector<Expr> results;
  path.reserve(root->depth);
  results.reserve(2 * static_cast<size_t>(root->depth));
  const auto enter = [&](Expr e) {
    if (skip && skip(e)) {
      results.push_back(std::move(e));
    } else if (const auto* known = done.find(e)) {
      results.push_back(known->second);
    } else {
      path.push_back({std::move(e), results.size()});
    }
  };
  for (path.push_back({root, 0}); !path.empty();) {
    Frame& frame = path.back();
    if (!frame.replaced) {
      const std::vector<Expr>& before = frame.original->operands;
      const std::span after = std::span(results).subspan(frame.first_result);
      if (after.size() < before.size()) {
        enter(before[after.size()]);
        continue;
      }
      const Expr rebuilt = std::ranges::equal(before, after, std::equal_to<Expr>())
                               ? frame.original
                               : with_operands(frame.original, {after.begin(), after.end()});
      results.resize(frame.first_result);
      Expr result = rule(frame.original, rebuilt);
      frame.replaced = repeat && !result.same_as(rebuilt);
      if (frame.replaced) {
        enter(std::move(result));
        continue;
      }
      results.push_back(std::move(result));
    }
    if (repeat) done.insert({results.back(), results.back()});
    done.insert({std::move(frame.original), results.back()});
    path.pop_back();
  }
  return results.back();
}

std::vector<Expr> Rewriter::operator()(const std::vector<Expr>& roots) {
  std::vector<Expr> results;
  results.reserve(roots.size());
  for (const Expr& root : roots) results.push_back((*this)(root));
  return results;
}

Rewriter bottom_up(ExprFunction rule, std::function<bool(const Expr&)> skip) {
  return {[rule = std::move(rule)](const Expr& /*original*/, const Expr& rebuilt) { return rule(rebuilt); },
          std::move(skip)};
}

Rewriter replacement(ExprMap values, std::function<bool(const Expr&)> skip) {
  Rewriter rewriter{[](const Expr& /*original*/, const Expr& rebuilt) { return rebuilt; }, std::move(skip)};
  for (auto& [from, to] : values) rewriter.done.insert({from, std::move(to)});
  return rewriter;
}

Rewriter substitution(ExprMap values) {
  std::vector<Expr> variables;
  for (const auto& [variable, value] : values) variables.push_back(variable);
  return replacement(std::move(values),
                     [variables = std::move(variables)](const Expr& e) { return !uses_any(e, variables); });
}

Expr rewrite(const Expr& root, const ExprFunction& rule) { return bottom_up(rule)(root); }

Expr substitute(const Expr& root, ExprMap values) { return substitution(std::move(values))(root); }

ExprMap pair_up(const std::vector<Expr>& keys, const std::vector<Expr>& values) {
  ExprMap pairs;
  for (size_t k = 0; k < keys.size(); ++k) pairs.emplace(keys[k], values[k]);
  return pairs;
}

}  // namespace taut::detail
