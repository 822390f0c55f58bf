// Gives each effect the conditions under which it is reached, so that all of an expression can be evaluated eagerly:
//
//   select(i < n && A(i) > 0, B(i), 0)    becomes    select(i < n && a > 0, B(i if i < n && a > 0), 0)
//                                                    where a = A(i if i < n)
//
// Later passes may then move and share nodes freely, and in vector code a guard is the mask.
//
// An expression is a DAG, and a copy of a node for each path to it could take exponential space. So a node that several
// paths reach is evaluated once, under the OR of their conditions:
//
//   select(i < 2, A(i), 0) + select(i > 5, A(i), 0)      has one read:     A(i if i < 2 || i > 5)
//
// That works only for conditions on indices. One that reads data might itself need the node, and the node would then
// wait for its own value. Each side of such a condition is therefore a Branch, and branches nest as a tree. A node has
// an Instance for each branch that needs it, unless a branch further out has one already:
//
//   select(X(i) > 0, A(i), 0) + select(Y(i) > 0, A(i), 0)    has two:     A(i if x > 0) and A(i if y > 0)
//   select(X(i) > 0, A(i), 0) + A(i)                         has one:     A(i)
//
// A first walk goes from the roots down. It gathers each node's Needs, merges them, and makes an instance for each that
// is left. A second walk rebuilds the instances from the leaves up, and gives each effect its guard.
#include "te/tensor/guards.h"

#include <fmt/format.h>

#include <deque>
#include <list>
#include <map>
#include <ranges>

#include "runtime/limits.h"
#include "runtime/refuse.h"
#include "te/arith/sum.h"
#include "te/expr/walk.h"
#include "te/tensor/definition.h"

namespace taut::detail {
namespace {

struct Instance;

// One side of a condition that has effects.
struct Branch {
  size_t number = 0;  // Greater than its parent's.
  Branch* parent = nullptr;
  Branch* opposite = nullptr;
  Instance* chooser = nullptr;  // The select, && or ||, whose first operand is the condition.
  bool holds = true;            // The value of that condition on this side.
  Expr guard = {};              // All the conditions from the root to here, once they are rebuilt.
};

// A node, as it is evaluated in one branch.
struct Instance {
  Expr node;
  Branch* branch;
  Expr condition;                        // On indices alone.
  std::vector<Instance*> operands = {};  // Null for one that has no effect.
  Expr result = {};
};

// Where a node is needed, and the places that wait for its instance.
struct Need {
  Branch* branch;
  Expr condition;
  std::list<Instance**> users;
};

// The needs of one node, at most one for each branch. They go by the branch's number, so outer ones come first.
using Needs = std::map<size_t, Need>;

// Whether `longer` is `start && ...`, and so implies it.
bool starts_with(const Expr& longer, const Expr& start) {
  if (is_true(start)) return true;
  const Expr* rest = &longer;
  while ((*rest)->op == Op::logical_and && (*rest)->depth > start->depth) rest = &(*rest)->operands.front();
  return rest->same_as(start);
}

// a || b, kept short for the conditions of two paths that start alike.
Expr either(const Expr& a, const Expr& b) {
  if (starts_with(a, b)) return b;          // (b && x) || b
  if (starts_with(b, a)) return a;          // a || (a && x)
  if (a.same_as(!b)) return boolean(true);  // !b || b
  if (a->op == Op::logical_and && b->op == Op::logical_and && a->operands[0].same_as(b->operands[0])) {
    return a->operands[0] && either(a->operands[1], b->operands[1]);  // (c && x) || (c && y)
  }
  return a || b;
}

// Two needs in one branch become one. So do equal needs on both sides of a condition, which then move out of it:
// select(X(i) > 0, A(i) + 1, A(i) - 1) reads A(i) whatever X is.
void add_need(Needs& needs, Need need) {
  const auto absorb = [&](Needs::iterator other) {
    need.users.splice(need.users.end(), other->second.users);
    needs.erase(other);
  };
  for (;; need.branch = need.branch->parent) {
    if (const auto beside = needs.find(need.branch->number); beside != needs.end()) {
      need.condition = either(beside->second.condition, need.condition);
      absorb(beside);
    }
    const auto opposite = need.branch->opposite ? needs.find(need.branch->opposite->number) : needs.end();
    if (opposite == needs.end() || !opposite->second.condition.same_as(need.condition)) break;
    absorb(opposite);
  }
  const size_t number = need.branch->number;
  needs.emplace(number, std::move(need));
}

// For each branch that has been looked at, the nearest need in it or in a branch round it.
using NearestNeeds = std::unordered_map<const Branch*, Need*>;

// The nearest need in a branch round this one, or null. Branches on the way remember the answer, so that a long chain
// of selects is climbed once.
Need* need_around(const Branch& branch, const Branch& outermost, NearestNeeds& nearest) {
  std::vector<const Branch*> passed;
  const Branch* outer = branch.parent;
  for (; outer && outer->number >= outermost.number && !nearest.contains(outer); outer = outer->parent) {
    passed.push_back(outer);
  }
  Need* found = nearest.contains(outer) ? nearest.at(outer) : nullptr;
  for (const Branch* between : passed) nearest.emplace(between, found);
  return found;
}

// A need is met by one in a branch round it whose condition is no narrower. That one gets its users.
void drop_covered(Needs& needs) {
  if (needs.size() < 2) return;
  const Branch& outermost = *needs.begin()->second.branch;
  NearestNeeds nearest;
  for (auto entry = needs.begin(); entry != needs.end();) {
    Need& need = entry->second;
    Need* wider = need_around(*need.branch, outermost, nearest);
    while (wider && !starts_with(need.condition, wider->condition)) {
      wider = need_around(*wider->branch, outermost, nearest);
    }
    if (wider) {
      wider->users.splice(wider->users.end(), need.users);
      entry = needs.erase(entry);
    } else {
      nearest.emplace(need.branch, &need);
      ++entry;
    }
  }
}

class EffectGuarder {
 public:
  explicit EffectGuarder(Location where) : where_(where) {}

  GuardedExprs run(const std::vector<Expr>& roots) {
    std::vector<Instance*> tops(roots.size());
    for (size_t k = 0; k < roots.size(); ++k) request(roots[k], {&always_, boolean(true), {&tops[k]}});
    // In this order a node's turn comes after all its users have said where they need it.
    const std::vector<Expr> nodes = post_order(roots);
    for (const Expr& node : std::views::reverse(nodes)) {
      if (auto needs = needs_.extract(node)) {
        drop_covered(needs.mapped());
        for (const auto& [number, need] : needs.mapped()) instantiate(node, need);
      }
    }
    for (size_t k = 0; k < roots.size(); ++k) guarded_.roots.push_back(tops[k] ? rebuild(*tops[k]) : roots[k]);
    return std::move(guarded_);
  }

 private:
  void request(const Expr& node, Need need) {
    if (!node->has_effect) return;
    if (++requests_ > 4 * max_expression_nodes) {  // Selects on data can still multiply instances.
      refuse(where_, {.cause = fmt::format("nested selects make this stage larger than the limit of {} nodes",
                                           max_expression_nodes),
                      .hint = "give a part that they share a stage of its own, and do not inline it"});
    }
    add_need(needs_[node], std::move(need));
  }

  void instantiate(const Expr& node, const Need& need) {
    Instance& instance = instances_.emplace_back(Instance{node, need.branch, need.condition});
    for (Instance** user : need.users) *user = &instance;
    instance.operands.resize(node->operands.size());
    for (size_t k = 0; k < node->operands.size(); ++k) {
      if (!node->operands[k]->has_effect) continue;
      request(node->operands[k], need_of_operand(instance, k));
    }
  }

  Need need_of_operand(Instance& user, size_t k) {
    const std::list<Instance**> users{&user.operands[k]};
    const std::optional<bool> holds = needed_if(user.node->op, k);
    if (!holds) return {user.branch, user.condition, users};  // It is evaluated whenever its user is.
    const Expr& condition = user.node->operands[0];
    if (condition->has_effect) return {branch_of(user, *holds), user.condition, users};
    return {user.branch, user.condition && (*holds ? condition : !condition), users};
  }

  // Selects that test the same condition in the same place share their branches.
  Branch* branch_of(Instance& chooser, bool holds) {
    Branch* parent = chooser.branch;
    const auto [entry, is_new] =
        branches_.try_emplace({parent, chooser.node->operands[0].shared().get(), chooser.condition.shared().get()});
    auto& [yes, no] = entry->second;
    if (is_new) {
      yes = {.number = 2 * branches_.size(), .parent = parent, .opposite = &no, .chooser = &chooser, .holds = true};
      no = {.number = yes.number + 1, .parent = parent, .opposite = &yes, .chooser = &chooser, .holds = false};
    }
    return holds ? &yes : &no;
  }

  // Works out the guards from the root to this branch. Stops at a condition that must be rebuilt first, and gives it.
  static Instance* complete_guard(Branch& inner) {
    std::vector<Branch*> open;
    for (Branch* branch = &inner; !branch->guard.defined(); branch = branch->parent) open.push_back(branch);
    for (Branch* branch : std::views::reverse(open)) {
      Instance* condition = branch->chooser->operands[0];
      if (!condition->result.defined()) return condition;
      branch->guard = branch->parent->guard && (branch->holds ? condition->result : !condition->result);
    }
    return nullptr;
  }

  // An instance that must be rebuilt before this one, if there is any.
  static Instance* waits_for(const Instance& instance) {
    for (Instance* operand : instance.operands) {
      if (operand && !operand->result.defined()) return operand;
    }
    return is_effect(instance.node->op) ? complete_guard(*instance.branch) : nullptr;
  }

  // Of an instance that waits for no other. The first operand of an effect is its guard.
  void rebuild_one(Instance& instance) {
    std::vector<Expr> operands = instance.node->operands;
    for (size_t k = 0; k < operands.size(); ++k) {
      if (instance.operands[k]) operands[k] = instance.operands[k]->result;
    }
    const bool takes_a_guard = is_effect(instance.node->op);
    if (takes_a_guard) operands[0] = instance.condition && instance.branch->guard && operands[0];
    instance.result = with_operands(instance.node, std::move(operands));
    if (takes_a_guard) guarded_.effects.emplace_back(instance.node, instance.result);
  }

  // Depth first, with a stack of its own because expressions can be very deep.
  Expr rebuild(Instance& top) {
    std::vector<Instance*> stack{&top};
    while (!top.result.defined()) {
      if (Instance* first = waits_for(*stack.back())) {
        stack.push_back(first);
      } else {
        rebuild_one(*stack.back());
        stack.pop_back();
      }
    }
    return top.result;
  }

  Location where_;
  int64_t requests_ = 0;
  Branch always_{.guard = boolean(true)};
  // By the branch round them, the condition that they test, and the condition on indices under which it is tested.
  std::map<std::tuple<const Branch*, const Node*, const Node*>, std::pair<Branch, Branch>> branches_;
  std::unordered_map<Expr, Needs> needs_;
  std::deque<Instance> instances_;
  GuardedExprs guarded_;
};

}  // namespace

GuardedExprs guard_effects(const std::vector<Expr>& roots, Location where) {
  if (std::ranges::none_of(roots, [](const Expr& root) { return root->has_effect; })) return {roots, {}};
  return EffectGuarder(where).run(roots);
}

Expr unguarded(const Expr& e) {
  const auto rule = [](const Expr& original, const Expr& node) {
    // That it cannot overflow may have followed from a guard.
    if (is_arithmetic(node) && node->has_data) return wrapping(node);
    if (node->op != original->op || !is_effect(node->op)) return node;
    if (node->op == Op::check) return node->operands[1];
    const Expr always = with_guard(node, boolean(true));
    return select(lies_within(indices_of(node), tensor_of(node).shape()), always, zero(node->type));
  };
  return Rewriter{rule, [](const Expr& node) { return !node->has_effect; }}(e);
}

}  // namespace taut::detail
