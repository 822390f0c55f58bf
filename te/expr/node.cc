#include "te/expr/node.h"

#include <atomic>
#include <cmath>
#include <numeric>

#include "runtime/float_settings.h"
#include "te/expr/effects.h"
#include "te/expr/fold_constants.h"
#include "te/expr/intern.h"
#include "te/expr/node_table.h"

namespace taut::detail {
namespace {

int64_t next_symbol_id() {
  static std::atomic<int64_t> next = 0;
  return next++;
}

// Rounds to nearest even in a narrower float type, by scaling its last place to 1.
double round_to(double value, DType type) {
  const DefaultFloatSettings default_floats;
  if (!std::isfinite(value) || value == 0 || type == DType::f64) return value;
  const TypeTraits format = type_traits(type);
  const int fraction_bits = (8 * format.bytes) - format.exponent_bits - 1;
  const int max_exponent = (1 << (format.exponent_bits - 1)) - 1;
  const int last_place = std::max(std::ilogb(value), 1 - max_exponent) - fraction_bits;
  const double rounded = std::ldexp(std::nearbyint(std::ldexp(value, -last_place)), last_place);
  return std::ilogb(rounded) > max_exponent ? std::copysign(INFINITY, value) : rounded;
}

bool has_variable(const Expr& e, const Node& variable) {
  const auto found = std::ranges::lower_bound(e->variables, &variable, is_older);
  return found != e->variables.end() && *found == &variable;
}

// The parts of a conjunction from left to right, without those under a node that `is_new` turns down.
template <class IsNew>
std::vector<Expr> conjuncts_where(const Expr& condition, IsNew is_new) {
  std::vector<Expr> parts;
  for (std::vector<const Expr*> pending{&condition}; !pending.empty();) {
    const Expr& next = *pending.back();
    pending.pop_back();
    if (is_true(next) || !is_new(next)) continue;
    if (next->op == Op::logical_and) {
      pending.insert(pending.end(), {&next->operands.back(), &next->operands.front()});
    } else {
      parts.push_back(next);
    }
  }
  return parts;
}

}  // namespace

Symbol::Symbol(std::string name) : id(next_symbol_id()), name(std::move(name)) {}

// Every fold passes through here, so none of them has to look out for effects. Reads count too: a user's `a(i) * 0` is
// made before its index gets a check.
Expr make(Node node) {
  if (!node.operands.empty() && !node.untyped) {
    Expr folded = fold_constants(node);
    if (folded.defined() && keeps_effects(node, folded, [](const Expr& e) { return e->has_effect; })) return folded;
  }
  return intern(std::move(node));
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
  // Index arithmetic asks for the small ones all the time.
  static const auto& small = *[] {
    auto* numbers = new std::array<Expr, 128>;
    for (int64_t k = 0; k < std::ssize(*numbers); ++k) numbers->at(k) = intern({Op::constant, DType::i64, {}, k});
    return numbers;
  }();
  if (type == DType::i64 && value >= 0 && value < std::ssize(small)) return small[value];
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

Expr new_size(std::string name, int64_t most) {
  auto variable = std::make_shared<Variable>(std::move(name));
  variable->kind = Variable::Kind::size;
  variable->most = most;
  return make({.op = Op::variable, .type = DType::i64, .symbol = std::move(variable)});
}

Axis new_axis(std::string name) { return Axis(new_variable(std::move(name)).shared()); }

const Node* other_variable(const Expr& e, const std::vector<Expr>& variables) {
  for (const Node* variable : e->variables) {
    const auto is_it = [&](const Expr& listed) { return listed.shared().get() == variable; };
    if (!is_size(variable) && std::ranges::none_of(variables, is_it)) return variable;
  }
  return nullptr;
}

bool uses(const Expr& e, const Expr& variable) {
  return variable.defined() && variable->op == Op::variable && has_variable(e, *variable.shared());
}

bool share_variable(const Expr& a, const Expr& b) {
  if (a->variables.size() > b->variables.size()) return share_variable(b, a);
  return std::ranges::any_of(a->variables, [&](const Node* variable) { return has_variable(b, *variable); });
}

// Inner loops have newer variables, so the newest variable comes first in the order. Then come the node's own fields,
// and then the first operand in which the two differ.
bool precedes(const Expr& a, const Expr& b) {
  const auto newest = [](const Node* node) {
    return node->variables.empty() ? -1 : node->variables.back()->symbol->id;
  };
  const Node* left = a.shared().get();
  const Node* right = b.shared().get();
  while (left != right) {
    if (newest(left) != newest(right)) return newest(left) < newest(right);
    if (const auto order = own_fields(*left) <=> own_fields(*right); std::is_neq(order)) return std::is_lt(order);
    const auto [in_left, in_right] = std::ranges::mismatch(left->operands, right->operands, std::equal_to<Expr>{});
    left = in_left->shared().get();
    right = in_right->shared().get();
  }
  return false;
}

std::vector<Expr> conjuncts(const Expr& condition) {
  if (condition->op != Op::logical_and) return is_true(condition) ? std::vector<Expr>() : std::vector{condition};
  NodeSet seen;
  return conjuncts_where(condition, [&](const Expr& e) { return seen.insert(node_of(e)); });
}

std::vector<Expr> new_conjuncts(const Expr& condition, std::unordered_set<Expr>& seen) {
  return conjuncts_where(condition, [&](const Expr& e) { return seen.insert(e).second; });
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
