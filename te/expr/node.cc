#include "te/expr/node.h"

#include <atomic>
#include <cmath>
#include <mutex>
#include <numeric>
#include <tuple>
#include <unordered_map>
#include <unordered_set>

#include "te/expr/fold_constants.h"

namespace taut::detail {
namespace {

auto own_fields(const Node& node) {
  return std::tuple(node.op, node.type, node.symbol ? node.symbol->id : -1, node.payload, node.untyped,
                    node.operands.size());
}

size_t hash_of(const Node& node) {
  size_t hash = (static_cast<size_t>(node.op) << 8U) | static_cast<size_t>(node.type);
  const auto mix = [&](size_t value) { hash = std::rotl(hash ^ value, 23) * 0x9e3779b97f4a7c15; };
  mix(node.payload);
  if (node.symbol) mix(node.symbol->id);
  for (const Expr& operand : node.operands) mix(operand->hash);
  return hash;
}

void derive_summaries(Node& node) {
  node.has_effect = is_effect(node.op);
  node.has_data = node.has_effect && node.op != Op::check;
  node.has_call = node.op == Op::call;
  if (node.op == Op::variable) node.variables = {&node};
  for (const Expr& operand : node.operands) {
    node.has_effect |= operand->has_effect;
    node.has_data |= operand->has_data;
    node.has_call |= operand->has_call;
    node.depth = std::max(node.depth, operand->depth + 1);
    node.variables.insert(node.variables.end(), operand->variables.begin(), operand->variables.end());
  }
  std::ranges::sort(node.variables, {}, [](const Node* variable) { return variable->symbol->id; });
  node.variables.erase(std::unique(node.variables.begin(), node.variables.end()), node.variables.end());
}

// All living nodes.
class NodeTable {
 public:
  // Never destroyed: an Expr with static storage may outlive any other object.
  static NodeTable& instance() {
    static auto* table = new NodeTable;
    return *table;
  }

  Expr intern(Node wanted) {
    wanted.hash = hash_of(wanted);
    const std::scoped_lock lock(mutex_);
    for (auto [entry, end] = nodes_.equal_range(wanted.hash); entry != end; ++entry) {
      const Node& node = *entry->second.node;
      if (own_fields(node) != own_fields(wanted) || !same(node.operands, wanted.operands)) continue;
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

int64_t next_symbol_id() {
  static std::atomic<int64_t> next = 0;
  return next++;
}

double round_to(double value, DType type) {
  if (!std::isfinite(value) || value == 0 || type == DType::f64) return value;
  const TypeTraits format = type_traits(type);
  const int fraction_bits = (8 * format.bytes) - format.exponent_bits - 1;
  const int max_exponent = (1 << (format.exponent_bits - 1)) - 1;
  const int last_place = std::max(std::ilogb(value), 1 - max_exponent) - fraction_bits;
  const double rounded = std::ldexp(std::nearbyint(std::ldexp(value, -last_place)), last_place);
  return std::ilogb(rounded) > max_exponent ? std::copysign(INFINITY, value) : rounded;
}

}  // namespace

Symbol::Symbol(std::string name) : id(next_symbol_id()), name(std::move(name)) {}

void delete_later(const void* object, void (*deleter)(const void*)) {
  using Queue = std::vector<std::pair<const void*, void (*)(const void*)>>;
  static thread_local Queue* pending = nullptr;
  if (pending) {
    pending->emplace_back(object, deleter);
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

Expr make(Node node) {
  if (!node.operands.empty() && !node.untyped) {
    if (Expr folded = fold_constants(node); folded.defined()) return folded;
  }
  return NodeTable::instance().intern(std::move(node));
}

Expr make(Op op, std::vector<Expr> operands) {
  const DType type = is_comparison(op) ? DType::boolean : operands.back()->type;
  return make({.op = op, .type = type, .operands = std::move(operands)});
}

Expr with_operands(const Expr& e, std::vector<Expr> operands) {
  if (same(operands, e->operands)) return e;
  return make({e->op, e->type, std::move(operands), e->payload, e->symbol, e->untyped});
}

Expr wrapping(const Expr& e) { return make({e->op, e->type, e->operands, may_wrap}); }

int64_t wrapped(int64_t value, DType type) {
  if (type == DType::boolean) return value != 0 ? 1 : 0;
  const int unused = 64 - (8 * byte_size(type));
  const uint64_t high = static_cast<uint64_t>(value) << unused;
  return is_unsigned(type) ? static_cast<int64_t>(high >> unused) : static_cast<int64_t>(high) >> unused;
}

Expr integer(int64_t value, DType type) {
  return make({.op = Op::constant, .type = type, .payload = wrapped(value, type)});
}

Expr floating(double value, DType type) {
  return make({.op = Op::constant, .type = type, .payload = std::bit_cast<int64_t>(round_to(value, type))});
}

Expr zero(DType type) { return make({.op = Op::constant, .type = type}); }

Expr boolean(bool value) {
  static const auto* constants = new std::array{integer(0, DType::boolean), integer(1, DType::boolean)};
  return (*constants)[value ? 1 : 0];
}

Expr convert(DType type, const Expr& e) { return make({.op = Op::cast, .type = type, .operands = {e}}); }

Expr product_of(const std::vector<Expr>& extents) {
  return std::accumulate(extents.begin(), extents.end(), integer(1), std::multiplies());
}

Expr new_variable(std::string name, DType type) {
  return make({.op = Op::variable, .type = type, .symbol = std::make_shared<Variable>(std::move(name))});
}

Axis new_axis(std::string name) { return Axis(new_variable(std::move(name)).shared()); }

const Node* other_variable(const Expr& e, const std::vector<Expr>& variables) {
  for (const Node* variable : e->variables) {
    const auto is_it = [&](const Expr& listed) { return listed.shared().get() == variable; };
    if (!is_size(variable) && std::ranges::none_of(variables, is_it)) return variable;
  }
  return nullptr;
}

bool precedes(const Expr& a, const Expr& b) {
  const auto key = [](const Node& node) {
    return std::pair(node.variables.empty() ? -1 : node.variables.back()->symbol->id, own_fields(node));
  };
  const Node* left = a.shared().get();
  const Node* right = b.shared().get();
  while (left != right) {
    if (key(*left) != key(*right)) return key(*left) < key(*right);
    const auto [in_left, in_right] = std::ranges::mismatch(left->operands, right->operands, std::equal_to<Expr>{});
    left = in_left->shared().get();
    right = in_right->shared().get();
  }
  return false;
}

std::vector<Expr> conjuncts(const Expr& condition) {
  std::vector<Expr> parts;
  if (condition->op != Op::logical_and) return is_true(condition) ? parts : std::vector{condition};
  std::unordered_set<const Node*> seen;
  std::vector<Expr> pending{condition};
  while (!pending.empty()) {
    const Expr next = std::move(pending.back());
    pending.pop_back();
    if (is_true(next) || !seen.insert(next.shared().get()).second) continue;
    if (next->op == Op::logical_and) {
      pending.insert(pending.end(), next->operands.rbegin(), next->operands.rend());
    } else {
      parts.push_back(next);
    }
  }
  return parts;
}

Expr conjunction(const std::vector<Expr>& conditions) {
  Expr all = boolean(true);
  for (const Expr& condition : conditions) all = make(Op::logical_and, {all, condition});
  return all;
}

Expr with_guard(const Expr& effect, const Expr& guard) {
  std::vector<Expr> operands = effect->operands;
  operands[0] = guard;
  return with_operands(effect, std::move(operands));
}

Expr check(const Expr& condition, Failure failure, const std::vector<Expr>& details) {
  std::vector<Expr> operands{boolean(true), condition};
  operands.insert(operands.end(), details.begin(), details.end());
  return make({Op::check, DType::boolean, std::move(operands), 0, std::make_shared<Check>(std::move(failure))});
}

}  // namespace taut::detail
