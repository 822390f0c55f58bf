#pragma once

#include <optional>
#include <unordered_map>
#include <vector>

#include "codegen/access.h"
#include "codegen/builder.h"
#include "lower/ir.h"

namespace taut::detail {

// Where a buffer is.
struct Place {
  Value* pointer = nullptr;
  std::optional<int64_t> private_elements = {};  // Its size, if it is this function's own and may fit in registers.
};

// What names stand for, at a point in a function.
struct Scope {
  std::unordered_map<const Node*, Value*> variables;
  std::unordered_map<const Symbol*, Place> buffers;
  std::vector<Expr> lane;  // The variable of the vector loop, inside one.
  unsigned lanes = 1;
};

// Emits the expressions of one statement: each node once, and without recursion.
class ExpressionEmitter {
 public:
  ExpressionEmitter(Builder& b, const Scope& scope) : b_(b), scope_(scope) {}

  Value* operator()(const Expr& root);
  // What an Op::load would read, without reading it.
  MemoryAccess access(const Expr& load);
  // For a node whose value comes about in another way.
  void define(const Expr& e, Value* value) { values_[e] = value; }

 private:
  // An i64 as the sum of what all lanes share, and the rest.
  struct Parts {
    Expr shared, varying, constant;
  };
  const Parts& parts_of(const Expr& index);

  bool compares_lanes(const Expr& e) const;
  std::vector<Expr> inputs_of(const Expr& e);
  Value* emit(const Expr& e, const Values& inputs);
  MemoryAccess make_access(const Expr& load, const Values& inputs);
  Value* emit_lane_comparison(const Expr& e, const Values& inputs);
  Value* emit_check(const Expr& check, const Values& inputs);

  Builder& b_;
  const Scope& scope_;
  std::unordered_map<Expr, Value*> values_;
  std::unordered_map<Expr, Parts> parts_;
};

}  // namespace taut::detail
