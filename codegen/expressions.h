// From expressions to LLVM values.
#pragma once

#include <unordered_map>
#include <vector>

#include "codegen/access.h"
#include "codegen/scope.h"

namespace taut::detail {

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
  // An i64 as a sum of three: the terms that all lanes share, those that depend on the lane, and a number.
  struct Parts {
    Expr shared, varying, constant;
  };
  const Parts& parts_of(const Expr& index);

  bool compares_lanes(const Expr& e) const;
  std::vector<Expr> inputs_of(const Expr& e);
  Value* emit(const Expr& e, const Values& inputs);
  Value* emit_read(const Expr& load, const MemoryAccess& access);
  MemoryAccess make_access(const Expr& load, const Values& inputs);
  Value* emit_lane_comparison(const Expr& e, const Values& inputs);
  Value* emit_check(const Expr& check, const Values& inputs);

  Builder& b_;
  const Scope& scope_;
  std::unordered_map<Expr, Value*> values_;
  std::unordered_map<Expr, Parts> parts_;
  int guarded_accesses_ = 0;
};

}  // namespace taut::detail
