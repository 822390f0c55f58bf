// Hash consing: a table of all living nodes, in which `intern` looks before it makes one.
#include "te/expr/intern.h"

#include <bit>
#include <iterator>
#include <mutex>
#include <new>
#include <unordered_map>

#include "runtime/fork.h"

namespace taut::detail {
namespace {

// Of the structure, and not of addresses, so that it is the same in each run.
size_t hash_of(const Node& node) {
  size_t hash = (static_cast<size_t>(node.op) << 8U) | static_cast<size_t>(node.type);
  const auto mix = [&](size_t value) { hash = std::rotl(hash ^ value, 23) * 0x9e3779b97f4a7c15; };
  mix(node.payload);
  if (node.symbol) mix(node.symbol->id);
  for (const Expr& operand : node.operands) mix(operand->hash);
  return hash;
}

void add_variables(std::vector<const Node*>& variables, const std::vector<const Node*>& more) {
  if (more.empty() || more == variables) return;
  std::vector<const Node*> all;
  all.reserve(variables.size() + more.size());
  std::ranges::set_union(variables, more, std::back_inserter(all), is_older);
  variables = std::move(all);
}

// What a node knows of all below it, so that most questions need no walk.
void derive_summaries(Node& node) {
  node.has_effect = is_effect(node.op);
  node.has_check = node.op == Op::check;
  node.has_call = node.op == Op::call;
  node.has_data = node.has_effect && !node.has_check;
  node.has_axis = node.op == Op::variable && !is_size(&node);
  if (node.op == Op::variable) node.variables = {&node};
  for (const Expr& operand : node.operands) {
    node.has_effect |= operand->has_effect;
    node.has_check |= operand->has_check;
    node.has_call |= operand->has_call;
    node.has_data |= operand->has_data;
    node.has_axis |= operand->has_axis;
    node.depth = std::max(node.depth, operand->depth + 1);
    add_variables(node.variables, operand->variables);
  }
}

// The table does not own the nodes. Each takes itself out when its last handle goes.
class NodeTable {
 public:
  // Never destroyed: an Expr with static storage may outlive any other object.
  static NodeTable& instance() {
    static auto* table = new NodeTable;
    return *table;
  }

  Expr intern(Node wanted) {
    wanted.hash = hash_of(wanted);
    const NoFork no_fork;
    const std::scoped_lock lock(mutex_);
    for (auto [entry, end] = nodes_.equal_range(wanted.hash); entry != end; ++entry) {
      const Node& node = *entry->second.node;
      if (own_fields(node) != own_fields(wanted) || !same(node.operands, wanted.operands)) continue;
      // Another thread may just have dropped its last handle.
      if (auto living = entry->second.owners.lock()) return Expr(std::move(living));
    }
    auto fresh = std::make_unique<Node>(std::move(wanted));
    derive_summaries(*fresh);
    const std::shared_ptr<const Node> node(fresh.release(), [](const Node* dead) { instance().remove(dead); });
    nodes_.emplace(node->hash, Entry{node.get(), node});
    return Expr(node);
  }

 private:
  void remove(const Node* dead) {
    {
      const NoFork no_fork;
      const std::scoped_lock lock(mutex_);
      auto [entry, end] = nodes_.equal_range(dead->hash);
      while (entry != end && entry->second.node != dead) ++entry;
      if (entry != end) nodes_.erase(entry);
    }
    delete_later(dead, [](const void* node) { delete static_cast<const Node*>(node); });
  }

  struct Entry {
    const Node* node;
    std::weak_ptr<const Node> owners;
  };
  std::recursive_mutex mutex_;  // A failed allocation in `intern` runs the deleter.
  std::unordered_multimap<size_t, Entry> nodes_;
};

}  // namespace

Expr intern(Node wanted) { return NodeTable::instance().intern(std::move(wanted)); }

void delete_later(const void* object, void (*deleter)(const void*)) {
  using Queue = std::vector<std::pair<const void*, void (*)(const void*)>>;
  static thread_local Queue* pending = nullptr;
  if (pending) {
    try {
      pending->emplace_back(object, deleter);
    } catch (const std::bad_alloc&) {
      deleter(object);  // This runs inside a destructor, which may not throw.
    }
    return;
  }
  Queue queue;
  pending = &queue;
  deleter(object);
  while (!queue.empty()) {
    const auto [next, next_deleter] = queue.back();
    queue.pop_back();
    next_deleter(next);
  }
  pending = nullptr;
}

}  // namespace taut::detail
