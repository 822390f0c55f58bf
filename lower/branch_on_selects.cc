// Expressions are eager, so an element of a concatenation of n parts would cost n guarded loads. Branches cost log n.
//
//   c[i] = 1 + select(i < 8, a[i if i < 8], b[i - 8 if 8 <= i])      becomes      if i < 8: c[i] = 1 + a[i]
//                                                                                 else:     c[i] = 1 + b[i - 8]
//
// Only a tree with many arms is worth it, and only where all lanes take the same one. Where the branches just cut up
// the range of a serial loop, as here, each arm gets a loop of its own and no test is left.
#include "lower/passes.h"
#include "te/arith/interval.h"

namespace taut::detail {
namespace {

constexpr int64_t fewest_arms = 8;  // Fewer guarded loads cost no more than the branches.
constexpr int deepest_tree = 24;
constexpr int64_t most_growth = 16;  // Of the code, since each arm gets a copy of all that surrounds the tree.

int64_t size_of(const Stmt& stmt) { return std::ssize(post_order(all_expressions(stmt))); }

// The trees of selects that choose among effects, alike in all lanes.
class SelectTrees {
 public:
  SelectTrees(const Stmt& stmt, const std::vector<Expr>& lanes) {
    for (const Expr& e : find_all(all_expressions(stmt), Op::select)) {
      if (!e->has_effect || e->operands[0]->has_effect || uses_any(e->operands[0], lanes)) continue;
      const TreeSize left = size_of_tree(e->operands[1]);
      const TreeSize right = size_of_tree(e->operands[2]);
      const TreeSize both{left.arms + right.arms, std::max(left.depth, right.depth) + 1};
      if (both.depth > deepest_tree) continue;
      selects_[e] = both;
      if (!widest_.defined() || both.arms > arms()) widest_ = e;
    }
  }

  const Expr& widest() const { return widest_; }
  int64_t arms() const { return widest_.defined() ? size_of_tree(widest_).arms : 0; }

  // The tree under a node as Ifs, round a statement for each arm.
  Stmt as_branches(const Expr& e, const std::function<Stmt(const Expr&)>& for_arm) const {
    if (!selects_.contains(e)) return for_arm(e);
    return if_then(e->operands[0], as_branches(e->operands[1], for_arm), as_branches(e->operands[2], for_arm));
  }

 private:
  struct TreeSize {
    int64_t arms = 1;
    int depth = 0;
  };
  TreeSize size_of_tree(const Expr& e) const { return selects_.contains(e) ? selects_.at(e) : TreeSize(); }

  std::unordered_map<Expr, TreeSize> selects_;
  Expr widest_;
};

Stmt with_branches(const Stmt& stmt, const std::vector<Expr>& lanes) {
  const SelectTrees trees(stmt, lanes);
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

// A branch that one end of the loop takes and the other does not needs no test: each side gets its own iterations.
Stmt as_consecutive_loops(const Expr& variable, const Expr& begin, const Expr& end, const Stmt& body) {
  const auto* branch = body.as<If>();
  const std::optional<Interval> holds = branch ? solve_for(variable, branch->condition) : std::nullopt;
  if (!holds || holds->min.defined() == holds->max.defined()) {
    return for_loop(variable, begin, end, LoopKind::serial, body);
  }
  const bool holds_first = holds->max.defined();
  const Expr middle = min(max(holds_first ? holds->max + 1 : holds->min, begin), end);
  return block({as_consecutive_loops(variable, begin, middle, holds_first ? branch->then : branch->otherwise),
                as_consecutive_loops(variable, middle, end, holds_first ? branch->otherwise : branch->then)});
}

}  // namespace

Stmt branch_on_selects(const Stmt& root) {
  if (root.as<Store>()) return with_branches(root, {});
  const auto* loop = root.as<For>();
  if (!loop) return map_children(root, branch_on_selects);
  if (loop->kind == LoopKind::vectorized) return with_branches(root, {loop->variable});

  const Stmt body = branch_on_selects(loop->body);
  if (body.same_as(loop->body)) return root;
  const bool may_cut = loop->kind == LoopKind::serial && !loop->begin->has_effect && !loop->end->has_effect;
  if (!may_cut || loop->body.as<If>()) return loop->around(body);
  return as_consecutive_loops(loop->variable, loop->begin, loop->end, body);
}

}  // namespace taut::detail
