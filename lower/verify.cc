// Catches a faulty pass where it has run, and not later as a wrong result or a crash in LLVM.
#include <unordered_set>

#include "lower/program.h"
#include "lower/visit.h"

namespace taut::detail {
namespace {

void verify_statement(const Stmt& stmt, std::unordered_set<Expr>& loops_around) {
  for (const Expr& e : post_order(expressions_of(stmt))) {
    if (e->op == Op::read || e->op == Op::reduce || e->untyped) internal_error("an expression was not lowered");
  }
  const auto* loop = stmt.as<For>();
  if (loop && !loops_around.insert(loop->variable).second) internal_error("a loop hides another");
  for (const Stmt& child : children_of(stmt)) verify_statement(child, loops_around);
  if (loop) loops_around.erase(loop->variable);
}

}  // namespace

Verifier::Verifier(const LoopProgram& program) {
  for (const Parameter& parameter : program.parameters) {
    given_.insert({parameter.buffer.get(), parameter.buffer->skew.shared().get()});
    for (const Expr& word : parameter.words()) given_.insert(word.shared().get());
  }
  for (const Constant& constant : program.constants) given_.insert(constant.buffer.get());
  (*this)(program.preconditions);
  (*this)(program.body);
  if (const auto* root = program.body.as<Block>()) {
    for (const BufferRef& buffer : root->buffers) given_.insert(buffer.get());
  }
}

void Verifier::operator()(const Stmt& stmt) const {
  std::unordered_set<Expr> loops_around;
  verify_statement(stmt, loops_around);
  for (const Node* variable : effects_of(stmt).variables) {
    if (!given_.contains(variable)) internal_error(variable->symbol->name + " is unbound");
  }
  for (const BufferRef& buffer : effects_of(stmt).buffers()) {
    if (!given_.contains(buffer.get())) internal_error(buffer->name + " is not allocated");
  }
}

}  // namespace taut::detail
