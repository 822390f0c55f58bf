// Hash consing: a table of all living nodes, in which `intern` looks before it makes one.
#include "te/expr/intern.h"

#include <array>
#include <bit>
#include <iterator>
#include <mutex>
#include <new>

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
  if (std::ranges::includes(variables, more, is_older)) return;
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
struct ListedNode : Node, std::enable_shared_from_this<ListedNode> {
  explicit ListedNode(Node&& fields) : Node(std::move(fields)) {}
  ListedNode(const ListedNode&) = delete;
  ListedNode& operator=(const ListedNode&) = delete;
  ~ListedNode();

  ListedNode* next = nullptr;  // In its bucket.
};

// One part of the table. There are many, so that threads seldom wait for one another.
class alignas(64) Shard {
 public:
  static Shard& of(const Node& node) {
    // Never destroyed: an Expr with static storage may outlive any other object.
    static auto& shards = *new std::array<Shard, size_t{1} << bits>;
    return shards[node.hash >> (64 - bits)];
  }

  Expr intern(Node&& wanted) {
    const NoFork no_fork;
    const std::scoped_lock lock(mutex_);
    for (ListedNode* node = bucket_of(wanted); node != nullptr; node = node->next) {
      if (node->hash != wanted.hash || own_fields(*node) != own_fields(wanted)) continue;
      if (!same(node->operands, wanted.operands)) continue;
      // Another thread may just have dropped its last handle.
      if (auto living = node->weak_from_this().lock()) return Expr(std::move(living));
    }
    if (count_ >= buckets_.size()) grow();
    auto fresh = std::make_shared<ListedNode>(std::move(wanted));
    add(*fresh);
    ++count_;
    derive_summaries(*fresh);
    return Expr(std::move(fresh));
  }

  void remove(const ListedNode& dead) {
    const NoFork no_fork;
    const std::scoped_lock lock(mutex_);
    ListedNode** link = &bucket_of(dead);
    while (*link != &dead) link = &(*link)->next;
    *link = dead.next;
    --count_;
  }

 private:
  static constexpr unsigned bits = 6;

  ListedNode*& bucket_of(const Node& node) { return buckets_[(node.hash >> 24U) & (buckets_.size() - 1)]; }
  void add(ListedNode& node) { node.next = std::exchange(bucket_of(node), &node); }

  void grow() {
    for (ListedNode* node : std::exchange(buckets_, std::vector<ListedNode*>(4 * buckets_.size()))) {
      while (node != nullptr) add(*std::exchange(node, node->next));
    }
  }

  std::recursive_mutex mutex_;  // A failed allocation in `intern` destroys a node.
  std::vector<ListedNode*> buckets_ = std::vector<ListedNode*>(64);
  size_t count_ = 0;
};

ListedNode::~ListedNode() {
  Shard::of(*this).remove(*this);
  // A long chain of nodes is taken apart a few levels at a time, so that the stack stays small.
  constexpr int most_levels = 32;
  static thread_local int levels = 0;
  struct Parts {
    std::vector<Expr> operands;
    std::shared_ptr<const Symbol> symbol;
  };
  if (const auto* rest = levels < most_levels ? nullptr : new (std::nothrow) Parts{std::move(operands), symbol}) {
    symbol.reset();
    delete_later(rest, [](const void* parts) { delete static_cast<const Parts*>(parts); });
    return;
  }
  ++levels;
  operands.clear();
  symbol.reset();
  --levels;
}

}  // namespace

Expr intern(Node wanted) {
  wanted.hash = hash_of(wanted);
  return Shard::of(wanted).intern(std::move(wanted));
}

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
