// Walks down both expressions at once, the deepest node first, until all that matters in the old one has turned up in
// the new one. Nodes are interned, so that happens just below what the rule changed:
//
//   (x + y) - y  ->  x       x is found at once. y is not, so all is well only if y holds no effect.
//
// Only operands that are always evaluated are followed, so a check that is left on one side of a select counts as lost.
#include "te/expr/effects.h"

#include <map>

namespace taut::detail {
namespace {

bool cannot_happen(const Node& effect) {
  return is_false(effect.operands[0]) || (effect.op == Op::check && is_true(effect.operands[1]));
}

bool is_never_needed(const Node& node, size_t k) {
  const std::optional<bool> holds = needed_if(node.op, k);
  return holds && (*holds ? is_false(node.operands[0]) : is_true(node.operands[0]));
}

class EffectSearch {
 public:
  explicit EffectSearch(const std::function<bool(const Expr&)>& matters) : matters_(matters) {}

  // Notes a part of the old expression.
  void want(const Expr& e) {
    if (!e->has_effect || !matters_(e)) return;
    if (frontier_.try_emplace(key_of(e), false).second) ++missing_;
  }

  // Notes a part of the new one.
  void offer(const Expr& e) {
    if (!e->has_effect) return;
    bool& is_found = frontier_.try_emplace(key_of(e), true).first->second;
    if (!std::exchange(is_found, true)) --missing_;
  }

  bool finds_all() {
    while (missing_ > 0) {
      // Whatever could hold this node is deeper, and has been opened.
      const auto deepest = frontier_.extract(frontier_.begin());
      const Node& node = *deepest.key().second;
      if (deepest.mapped()) {
        offer_operands(node);
      } else if (!want_operands_instead(node)) {
        return false;
      }
    }
    return true;
  }

 private:
  using Key = std::pair<int, const Node*>;
  static Key key_of(const Expr& e) { return {e->depth, e.shared().get()}; }

  void offer_operands(const Node& node) {
    // Where an effect's guard is false, only the guard is evaluated.
    const bool is_guarded = is_effect(node.op) && (!is_true(node.operands[0]) || node.op == Op::check);
    for (size_t k = 0; k < (is_guarded ? 1 : node.operands.size()); ++k) {
      if (!needed_if(node.op, k)) offer(node.operands[k]);
    }
  }

  // An effect must itself be found, and so must a lazy node that decides whether one happens.
  bool want_operands_instead(const Node& node) {
    if (is_effect(node.op)) return false;
    --missing_;
    for (size_t k = 0; k < node.operands.size(); ++k) {
      const Expr& operand = node.operands[k];
      if (needed_if(node.op, k) && operand->has_effect && matters_(operand)) return false;
      want(operand);
    }
    return true;
  }

  const std::function<bool(const Expr&)>& matters_;
  std::map<Key, bool, std::greater<>> frontier_;  // The nodes not yet opened, and whether the new expression has each.
  int missing_ = 0;                               // How many of them it does not have.
};

}  // namespace

bool keeps_effects(const Node& before, const Expr& after, const std::function<bool(const Expr&)>& matters) {
  if (is_effect(before.op)) return cannot_happen(before);
  EffectSearch search(matters);
  for (size_t k = 0; k < before.operands.size(); ++k) {
    if (!before.operands[k].same_as(after) && !is_never_needed(before, k)) search.want(before.operands[k]);
  }
  search.offer(after);
  return search.finds_all();
}

}  // namespace taut::detail
