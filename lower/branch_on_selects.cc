// Expressions are eager, so an element of a concatenation of n parts would cost n guarded loads. Branches cost log n.
#include "lower/passes.h"

namespace taut::detail {
namespace {

constexpr int64_t fewest_arms = 8;  // Fewer guarded loads cost no more than the branches.
constexpr int deepest_tree = 24;
constexpr int64_t most_growth = 16;  // Of the code, since each arm gets a copy of all that surrounds the tree.

int64_t size_of(const Stmt& stmt) { return std::ssize(post_order(all_expressions(stmt))); }

// The trees of selects that choose among effects, alike in all lanes.
class Trees {
 public:
  Trees(const Stmt& stmt, const std::vector<Expr>& lanes) {
    for (const Expr& e : find_all(all_expressions(stmt), Op::select)) {
      if (!e->has_effect || e->operands[0]->has_effect || uses_any(e->operands[0], lanes)) continue;
      const Measures left = measures_of(e->operands[1]);
      const Measures right = measures_of(e->operands[2]);
      const Measures both{left.arms + right.arms, std::max(left.depth, right.depth) + 1};
      if (both.depth > deepest_tree) continue;
      forks_[e] = both;
      if (!widest_.defined() || both.arms > arms()) widest_ = e;
    }
  }

  const Expr& widest() const { return widest_; }
  int64_t arms() const { return widest_.defined() ? measures_of(widest_).arms : 0; }

  // The tree under a node as Ifs, round a statement for each arm.
  Stmt as_branches(const Expr& e, const std::function<Stmt(const Expr&)>& for_arm) const {
    if (!forks_.contains(e)) return for_arm(e);
    return if_then(e->operands[0], as_branches(e->operands[1], for_arm), as_branches(e->operands[2], for_arm));
  }

 private:
  struct Measures {
    int64_t arms = 1;
    int depth = 0;
  };
  Measures measures_of(const Expr& e) const { return forks_.contains(e) ? forks_.at(e) : Measures(); }

  std::unordered_map<Expr, Measures> forks_;
  Expr widest_;
};

Stmt with_branches(const Stmt& stmt, const std::vector<Expr>& lanes) {
  const Trees trees(stmt, lanes);
  if (trees.arms() < fewest_arms) return stmt;
  int64_t room = most_growth * size_of(stmt);
  if (trees.arms() > room) return stmt;

  const Expr chosen = new_variable("chosen", trees.widest()->type);
  const Stmt surroundings = rewrite_expressions(stmt, replacement({{trees.widest(), chosen}}));
  const Stmt branches = trees.as_branches(trees.widest(), [&](const Expr& arm) {
    const Stmt copy = room < 0 ? Stmt() : substitute(surroundings, chosen, arm);
    room -= size_of(copy);
    return copy;
  });
  return room < 0 ? stmt : branches;
}

}  // namespace

Stmt branch_on_selects(const Stmt& root) {
  if (root.as<Store>()) return with_branches(root, {});
  const auto* loop = root.as<For>();
  if (loop && loop->kind == LoopKind::vectorized) return with_branches(root, {loop->variable});
  return map_children(root, branch_on_selects);
}

}  // namespace taut::detail
