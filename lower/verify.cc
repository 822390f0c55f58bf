#include <unordered_set>

#include "lower/passes.h"
#include "runtime/refuse.h"

namespace taut::detail {
namespace {

class Verifier {
 public:
  explicit Verifier(const LoopProgram& program) {
    for (const Parameter& parameter : program.parameters) {
      buffers_.insert(parameter.buffer.get());
      variables_.insert(parameter.buffer->skew.shared().get());
      for (const Expr& extent : parameter.shape) variables_.insert(extent.shared().get());
    }
    for (const Constant& constant : program.constants) buffers_.insert(constant.buffer.get());
  }

  void walk(const Stmt& stmt) {
    for (const Expr& e : post_order(expressions_of(stmt))) {
      if (e->op == Op::read || e->op == Op::reduce || e->untyped) internal_error("an expression was not lowered");
      if (e->op == Op::variable && !variables_.contains(e.shared().get())) {
        internal_error(e->symbol->name + " is unbound");
      }
      if (e->op == Op::load && !buffers_.contains(e->symbol.get())) {
        internal_error(e->symbol->name + " is not allocated");
      }
    }
    const auto* loop = stmt.as<For>();
    const std::vector<BufferRef> declared = stmt.as<Block>() ? stmt.as<Block>()->buffers : std::vector<BufferRef>();
    if (loop && !variables_.insert(loop->variable.shared().get()).second) internal_error("a loop hides another");
    for (const BufferRef& buffer : declared) buffers_.insert(buffer.get());
    for (const Stmt& child : children_of(stmt)) walk(child);
    for (const BufferRef& buffer : declared) buffers_.erase(buffer.get());
    if (loop) variables_.erase(loop->variable.shared().get());
  }

 private:
  std::unordered_set<const Node*> variables_;
  std::unordered_set<const Symbol*> buffers_;
};

}  // namespace

void verify(const LoopProgram& program) {
  Verifier verifier(program);
  verifier.walk(program.preconditions);
  verifier.walk(program.body);
}

}  // namespace taut::detail
