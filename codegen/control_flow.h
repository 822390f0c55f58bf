// The statements that are alike on every device.
#pragma once

#include "codegen/scope.h"

namespace taut::detail {

class ControlFlowEmitter {
 public:
  ControlFlowEmitter(Builder& b, Scope& scope) : b_(b), scope_(scope) {}
  ControlFlowEmitter(const ControlFlowEmitter&) = delete;
  ControlFlowEmitter& operator=(const ControlFlowEmitter&) = delete;
  virtual ~ControlFlowEmitter() = default;

  virtual void emit(const Stmt& stmt) = 0;

 protected:
  Value* evaluate(const Expr& e);
  void emit_with(const Expr& variable, Value* value, const Stmt& body);
  void emit_serial_loop(const For& loop);

  void emit_kind(const Rounds& rounds);
  void emit_kind(const Let& let) { emit_with(let.variable, evaluate(let.value), let.body); }
  void emit_kind(const If& choice);
  void emit_kind(const Evaluate& statement) { evaluate(statement.value); }

  Builder& b_;
  Scope& scope_;
};

}  // namespace taut::detail
