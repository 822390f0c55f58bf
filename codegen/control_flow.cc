#include "codegen/control_flow.h"

#include "codegen/expressions.h"

namespace taut::detail {

Value* ControlFlowEmitter::evaluate(const Expr& e) { return ExpressionEmitter(b_, scope_)(e); }

void ControlFlowEmitter::emit_with(const Expr& variable, Value* value, const Stmt& body) {
  scope_.variables[variable.shared().get()] = value;
  emit(body);
  scope_.variables.erase(variable.shared().get());
}

void ControlFlowEmitter::emit_serial_loop(const For& loop) {
  ExpressionEmitter emit_bound(b_, scope_);
  Value* begin = emit_bound(loop.begin);
  Value* end = emit_bound(loop.end);
  b_.loop(begin, end, identifier(loop.variable->symbol->name),
          [&](Value* counter) { emit_with(loop.variable, counter, loop.body); });
}

void ControlFlowEmitter::emit_kind(const Rounds& rounds) {
  llvm::BasicBlock* stopped = b_.new_block("stopped");
  b_.loop(b_.getInt64(0), evaluate(rounds.end), "round", [&](Value* counter) {
    scope_.variables[rounds.variable.shared().get()] = counter;
    llvm::BasicBlock* goes_on = b_.new_block("goes_on");
    b_.CreateCondBr(evaluate(rounds.condition), goes_on, stopped);
    b_.SetInsertPoint(goes_on);
    emit_with(rounds.variable, counter, rounds.body);
  });
  b_.CreateBr(stopped);
  b_.SetInsertPoint(stopped);
}

void ControlFlowEmitter::emit_kind(const If& choice) {
  b_.when(evaluate(choice.condition), [&] { emit(choice.then); }, [&] { emit(choice.otherwise); });
}

}  // namespace taut::detail
