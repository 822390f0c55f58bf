#include "te/expr/walk.h"

#include "te/expr/node_set.h"

namespace taut::detail {

std::vector<Expr> post_order(const std::vector<Expr>& roots) {
  std::vector<Expr> order;
  NodeSet seen;
  std::vector<std::pair<const Expr*, size_t>> path;  // Each node, and how many of its operands are entered.
  const auto enter = [&](const Expr& e) {
    if (seen.insert(e)) path.emplace_back(&e, 0);
  };
  for (const Expr& root : roots) {
    for (enter(root); !path.empty();) {
      auto& [e, entered] = path.back();
      if (entered < (*e)->operands.size()) {
        enter((*e)->operands[entered++]);
      } else {
        order.push_back(*e);
        path.pop_back();
      }
    }
  }
  return order;
}

std::vector<Expr> find_all(const std::vector<Expr>& roots, Op op) {
  std::vector<Expr> found = post_order(roots);
  std::erase_if(found, [&](const Expr& e) { return e->op != op; });
  return found;
}

// A depth-first walk with a stack of its own, since an expression may be 100,000 deep. `enter` either has the result of
// a node at once or starts a frame for it. A frame gathers the results of its operands, and then applies the rule.
Expr Rewriter::operator()(const Expr& root) {
  struct Frame {
    Expr original;
    std::vector<Expr> operands = {};
    bool replaced = false;  // It waits for the rewrite of its replacement, not for an operand.
  };
  std::vector<Frame> path;
  Expr result;  // Of the node that was finished last.
  const auto enter = [&](const Expr& e) {
    if (skip && skip(e)) {
      result = e;
    } else if (const auto known = done.find(e); known != done.end()) {
      result = known->second;
    } else {
      result = {};
      path.push_back({e});
      path.back().operands.reserve(path.back().original->operands.size());
    }
  };
  for (enter(root); !path.empty();) {
    Frame& frame = path.back();
    if (!frame.replaced) {
      if (result.defined()) frame.operands.push_back(result);
      if (frame.operands.size() < frame.original->operands.size()) {
        enter(frame.original->operands[frame.operands.size()]);
        continue;
      }
      const Expr rebuilt = with_operands(frame.original, std::move(frame.operands));
      result = rule(frame.original, rebuilt);
      frame.replaced = repeat && !result.same_as(rebuilt);
      if (frame.replaced) {
        enter(Expr(result));
        continue;
      }
    }
    if (repeat) done.emplace(result, result);
    done.emplace(frame.original, result);
    path.pop_back();
  }
  return result;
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
  return {.rule = [](const Expr& /*original*/, const Expr& rebuilt) { return rebuilt; },
          .skip = std::move(skip),
          .done = std::move(values)};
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
