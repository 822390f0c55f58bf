#include "tests/support/loops.h"

#include <ostream>
#include <stdexcept>

#include "lower/program.h"
#include "lower/visit.h"
#include "te/arith/facts.h"

namespace taut::test {
namespace {

using namespace detail;

Write inside(const For& loop, const Write& outside) {
  const std::optional<int64_t> extent = Facts().simplify(loop.end - loop.begin).as_int();
  std::string loops = outside.loops.empty() ? "" : outside.loops + ", ";
  if (loop.kind != LoopKind::serial) loops += std::string(kind_name(loop.kind)) + " ";
  loops += extent ? std::to_string(*extent) : "?";
  return {.loops = loops, .vectorized = outside.vectorized || loop.kind == LoopKind::vectorized};
}

void collect(const Stmt& stmt, const std::string& name, Write context, Expr innermost, std::vector<Write>& writes) {
  if (const auto* loop = stmt.as<For>()) {
    context = inside(*loop, context);
    innermost = loop->variable;
  }
  if (stmt.as<If>()) context.guarded = true;
  for (const Stmt& child : children_of(stmt)) collect(child, name, context, innermost, writes);

  const auto* store = stmt.as<Store>();
  if (!store || buffer_of(store->targets[0])->name != name) return;
  for (const Expr& e : post_order(expressions_of(stmt))) {
    if (is_effect(e->op) && !is_true(guard_of(e))) context.guarded = true;
    if ((e->op == Op::div || e->op == Op::mod) && innermost.defined() && !e->has_data && uses(e, innermost)) {
      context.divides = true;
    }
  }
  writes.push_back(context);
}

}  // namespace

void PrintTo(const Write& write, std::ostream* out) {
  *out << "(" << write.loops << ")" << (write.guarded ? " guarded" : "") << (write.divides ? " dividing" : "");
}

std::vector<Write> writes_to(const Tensor& tensor, const Program& program) {
  std::vector<Write> writes;
  collect(program->body, tensor.name(), {}, {}, writes);
  if (writes.empty()) throw std::logic_error("nothing writes to " + tensor.name());
  return writes;
}

}  // namespace taut::test
