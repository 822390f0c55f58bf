// The one node that all expressions are made of.
//
// Nodes are interned: two expressions that are built alike are the same node, so `same_as` is structural
// equality and a walk that remembers nodes visits a DAG once.
#pragma once

#include <taut/expr.h>

#include <algorithm>
#include <cstdint>
#include <memory>
#include <string>
#include <unordered_set>
#include <vector>

#include "runtime/limits.h"
#include "runtime/refuse.h"
#include "te/expr/op.h"

namespace taut::detail {

// The payload of i64 arithmetic that may overflow, and so must not be rearranged as if it were exact.
inline constexpr int64_t may_wrap = 1;
// The payload of a cast from bf16 or f16 that gives a factor of `relaxed_mul`. To drop it is always right.
inline constexpr int64_t may_relax = 2;
// The payload of an fma that rounds once on any target. Only lowering makes one.
inline constexpr int64_t must_fuse = 3;

// A named thing that a node refers to. Ids rise with age, and give an order that does not depend on addresses.
struct Symbol {
  explicit Symbol(std::string name);

  int64_t id;
  std::string name;
};

struct Variable : Symbol {
  enum class Kind : uint8_t { size, reduction, other };
  using Symbol::Symbol;

  Kind kind = Kind::other;
  Expr begin, end;              // Of a reduction axis.
  int64_t most = max_size_var;  // Of a size. A kernel refuses a larger one.
};

// What an Op::check throws.
struct Check : Symbol {
  explicit Check(Failure failure) : Symbol(failure.message.cause), failure(std::move(failure)) {}

  Failure failure;
};

struct Node {
  Op op;
  DType type;
  std::vector<Expr> operands = {};
  int64_t payload = 0;
  std::shared_ptr<const Symbol> symbol = {};
  bool untyped = false;  // Made of C++ numbers alone, so it takes the type of what it meets.

  // Derived by `make`.
  bool has_data = false;    // It is or holds a read, a load or a call.
  bool has_effect = false;  // Likewise, or a check.
  bool has_call = false;
  bool has_check = false;
  bool has_axis = false;  // It uses a variable that is not a size.
  int depth = 1;          // A node is deeper than each of its operands.
  size_t hash = 0;
  std::vector<const Node*> variables = {};  // Those it uses, oldest first.

  template <class T>
  const T& as() const {
    return static_cast<const T&>(*symbol);
  }
};

// The node with these fields, after folding integer constants and identities such as x * 1.
Expr make(Node node);
Expr make(Op op, std::vector<Expr> operands);
// The same node with other operands, likewise folded.
Expr with_operands(const Expr& e, std::vector<Expr> operands);
// The same i64 arithmetic, marked `may_wrap`.
Expr wrapping(const Expr& e);

// The low bits of a value that an integer type keeps.
int64_t wrapped(int64_t value, DType type);

Expr integer(int64_t value, DType type = DType::i64);  // Wraps the value to the type.
Expr floating(double value, DType type);               // Rounds the value to the type.
Expr zero(DType type);
Expr boolean(bool value);
Expr convert(DType type, const Expr& e);
inline Expr ceil_div(const Expr& a, int64_t b) { return (a + (b - 1)) / b; }
// The number of elements of a shape.
Expr product_of(const std::vector<Expr>& extents);
Expr new_variable(std::string name, DType type = DType::i64);
Expr new_size(std::string name, int64_t most);
Axis new_axis(std::string name);

// Deletes objects one after another, so that a long chain of them does not overflow the stack.
void delete_later(const void* object, void (*deleter)(const void*));

inline bool is_true(const Expr& e) { return e->op == Op::constant && e->type == DType::boolean && e->payload != 0; }
inline bool is_false(const Expr& e) { return e->op == Op::constant && e->type == DType::boolean && e->payload == 0; }
inline bool is_half(DType type) { return is_float(type) && type_traits(type).bytes == 2; }
inline int bits_of(DType type) { return 8 * type_traits(type).bytes; }
inline bool is_size(const Node* e) { return e->op == Op::variable && e->as<Variable>().kind == Variable::Kind::size; }
inline bool is_size(const Expr& e) { return is_size(e.shared().get()); }
inline double float_value(const Expr& constant) { return std::bit_cast<double>(constant->payload); }

bool uses(const Expr& e, const Expr& variable);
inline bool uses_any(const Expr& e, const std::vector<Expr>& variables) {
  return std::ranges::any_of(variables, [&](const Expr& variable) { return uses(e, variable); });
}
inline bool any_uses(const std::vector<Expr>& exprs, const Expr& variable) {
  return std::ranges::any_of(exprs, [&](const Expr& e) { return uses(e, variable); });
}
inline bool uses_size(const Expr& e) {
  return std::ranges::any_of(e->variables, [](const Node* variable) { return is_size(variable); });
}
// The oldest variable of an expression that is neither a size nor one of these. Null if there is none.
const Node* other_variable(const Expr& e, const std::vector<Expr>& variables);
inline bool is_over_sizes(const Expr& e) { return !e->has_effect && !e->has_axis; }
bool share_variable(const Expr& a, const Expr& b);

// These compare handles by identity, since == builds an Expr.
template <class T>
bool contains(const std::vector<T>& handles, const T& handle) {
  return std::ranges::any_of(handles, [&](const T& other) { return other.same_as(handle); });
}
template <class T>
bool same(const std::vector<T>& a, const std::vector<T>& b) {
  return std::ranges::equal(a, b, std::equal_to<T>{});
}

// A total order on expressions. Those of outer loops come first, so that sums of them hoist.
bool precedes(const Expr& a, const Expr& b);

// The parts of a && b && ..., and back.
std::vector<Expr> conjuncts(const Expr& condition);
Expr conjunction(const std::vector<Expr>& conditions);
// Those parts that no earlier call with the same `seen` gave. The guards in a chain of selects start alike, so this
// goes through all of them in time proportional to the chain.
std::vector<Expr> new_conjuncts(const Expr& condition, std::unordered_set<Expr>& seen);

inline const Expr& guard_of(const Expr& effect) { return effect->operands[0]; }
inline std::vector<Expr> indices_of(const Expr& read) { return {read->operands.begin() + 1, read->operands.end()}; }
Expr with_guard(const Expr& effect, const Expr& guard);

// True, or else stops the kernel with the failure, whose details are i64 or u64.
Expr check(const Expr& condition, Failure failure, const std::vector<Expr>& details = {});

}  // namespace taut::detail
