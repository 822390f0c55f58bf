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

// A node that several paths lead to is evaluated once, under the OR of their conditions. That keeps a DAG
// small, but works only for conditions on indices: one that reads data might itself need the node. So a node
// has one instance for each branch of such conditions that it is reached in.
struct Instance;

struct Branch {
  Branch* parent = nullptr;
  Instance* chooser = nullptr;  // Its first operand is the condition.
  bool holds = true;
  Branch* opposite = nullptr;
  int depth = 0;
  Expr guard = {};
};

struct Instance {
  Expr node;
  Branch* branch;
  Expr condition;  // On indices alone.
  std::vector<Instance*> operands = {};
  Expr result = {};
};

struct Need {
  Branch* branch;
  Expr condition;
  std::vector<Instance**> users;
};

bool extends(Expr longer, const Expr& shorter) {
  while (!longer.same_as(shorter) && longer->op == Op::logical_and) longer = Expr(longer->operands[0]);
  return longer.same_as(shorter) || is_true(shorter);
}

bool extends(const Branch* inner, const Branch* outer) {
  while (inner->depth > outer->depth) inner = inner->parent;
  return inner == outer;
}

Expr either(const Expr& a, const Expr& b) {
  if (extends(a, b)) return b;
  if (extends(b, a)) return a;
  if (a.same_as(!b)) return boolean(true);
  const bool share_start =
      a->op == Op::logical_and && b->op == Op::logical_and && a->operands[0].same_as(b->operands[0]);
  return share_start ? a->operands[0] && either(a->operands[1], b->operands[1]) : a || b;
}

// Adds a need to those of a node, and merges what can be merged.
void add(std::list<Need>& needs, Need need) {
  for (auto other = needs.begin(); other != needs.end(); ++other) {
    if (other->branch == need.branch) {
      need.condition = either(other->condition, need.condition);
    } else if (other->branch == need.branch->opposite && other->condition.same_as(need.condition)) {
      need.branch = need.branch->parent;
    } else {
      continue;
    }
    need.users.insert(need.users.end(), other->users.begin(), other->users.end());
    needs.erase(other);
    add(needs, std::move(need));
    return;
  }
  needs.push_back(std::move(need));
}

void drop_covered(std::list<Need>& needs) {
  for (auto need = needs.begin(); need != needs.end();) {
    const auto wider = std::ranges::find_if(needs, [&](const Need& other) {
      return &other != &*need && extends(need->branch, other.branch) && extends(need->condition, other.condition);
    });
    if (wider != needs.end()) wider->users.insert(wider->users.end(), need->users.begin(), need->users.end());
    need = wider != needs.end() ? needs.erase(need) : std::next(need);
  }
}

class Guarder {
 public:
  explicit Guarder(Location where) : where_(where) {}

  GuardedExprs run(const std::vector<Expr>& roots) {
    std::vector<Instance*> tops(roots.size());
    for (size_t k = 0; k < roots.size(); ++k) request(roots[k], {&always_, boolean(true), {&tops[k]}});
    const std::vector<Expr> nodes = post_order(roots);
    for (const Expr& node : std::views::reverse(nodes)) {
      if (auto needs = needs_.extract(node)) {
        drop_covered(needs.mapped());
        for (const Need& need : needs.mapped()) instantiate(node, need);
      }
    }
    for (size_t k = 0; k < roots.size(); ++k) guarded_.roots.push_back(tops[k] ? rebuild(*tops[k]) : roots[k]);
    return std::move(guarded_);
  }

 private:
  void request(const Expr& node, Need need) {
    if (!node->has_effect) return;
    std::list<Need>& needs = needs_[node];
    work_ += 1 + (std::ssize(needs) / 16);
    if (work_ > 4 * max_expression_nodes) {
      refuse(where_, {.cause = fmt::format("nested selects make this stage larger than the limit of {} nodes",
                                           max_expression_nodes),
                      .hint = "give a part that they share a stage of its own, and do not inline it"});
    }
    add(needs, std::move(need));
  }

  void instantiate(const Expr& node, const Need& need) {
    Instance& instance = instances_.emplace_back(Instance{node, need.branch, need.condition});
    for (Instance** user : need.users) *user = &instance;
    instance.operands.resize(node->operands.size());
    for (size_t k = 0; k < node->operands.size(); ++k) {
      Need part{need.branch, need.condition, {&instance.operands[k]}};
      if (const std::optional<bool> holds = needed_if(node->op, k); holds && node->operands[k]->has_effect) {
        const Expr& condition = node->operands[0];
        if (condition->has_effect) part.branch = branch(instance, *holds);
        if (!condition->has_effect) part.condition = need.condition && (*holds ? condition : !condition);
      }
      request(node->operands[k], std::move(part));
    }
  }

  Branch* branch(Instance& chooser, bool holds) {
    Branch* parent = chooser.branch;
    const auto [entry, is_new] =
        branches_.try_emplace({parent, chooser.node->operands[0].shared().get(), chooser.condition.shared().get()});
    auto& [yes, no] = entry->second;
    if (is_new) {
      yes = {parent, &chooser, true, &no, parent->depth + 1};
      no = {parent, &chooser, false, &yes, parent->depth + 1};
    }
    return holds ? &yes : &no;
  }

  // An instance that must be rebuilt before this one, if there is any.
  static Instance* waits_for(const Instance& instance) {
    for (Instance* operand : instance.operands) {
      if (operand && !operand->result.defined()) return operand;
    }
    if (!is_effect(instance.node->op)) return nullptr;
    std::vector<Branch*> open;
    for (Branch* branch = instance.branch; !branch->guard.defined(); branch = branch->parent) open.push_back(branch);
    for (Branch* branch : std::views::reverse(open)) {
      Instance* condition = branch->chooser->operands[0];
      if (!condition->result.defined()) return condition;
      branch->guard = branch->parent->guard && (branch->holds ? condition->result : !condition->result);
    }
    return nullptr;
  }

  Expr rebuild(Instance& top) {
    for (std::vector<Instance*> path{&top}; !path.empty() && !top.result.defined();) {
      Instance& instance = *path.back();
      if (Instance* first = waits_for(instance)) {
        path.push_back(first);
        continue;
      }
      std::vector<Expr> operands = instance.node->operands;
      for (size_t k = 0; k < operands.size(); ++k) {
        if (instance.operands[k]) operands[k] = instance.operands[k]->result;
      }
      if (is_effect(instance.node->op)) operands[0] = instance.condition && instance.branch->guard && operands[0];
      instance.result = with_operands(instance.node, std::move(operands));
      if (is_effect(instance.node->op)) guarded_.effects.emplace_back(instance.node, instance.result);
      path.pop_back();
    }
    return top.result;
  }

  Location where_;
  int64_t work_ = 0;
  Branch always_{.guard = boolean(true)};
  std::map<std::tuple<const Branch*, const Node*, const Node*>, std::pair<Branch, Branch>> branches_;
  std::unordered_map<Expr, std::list<Need>> needs_;
  std::deque<Instance> instances_;
  GuardedExprs guarded_;
};

}  // namespace

GuardedExprs guard_effects(const std::vector<Expr>& roots, Location where) { return Guarder(where).run(roots); }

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
