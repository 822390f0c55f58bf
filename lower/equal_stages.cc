#include "lower/equal_stages.h"

#include <map>

#include "lower/unit.h"
#include "runtime/run_compiler.h"

namespace taut::detail {
namespace {

// From the symbols and stages of one statement to those of an equal one.
class Renaming {
 public:
  Renaming(const StatementForm& from, const StatementForm& to) {
    for (size_t k = 0; k < from.symbols.size(); ++k) symbols_.emplace(from.symbols[k].get(), to.symbols[k]);
    for (size_t k = 0; k < from.stages.size(); ++k) stages_.emplace(from.stages[k], to.stages[k]);
  }

  Stmt operator()(const Stmt& root) const {
    const auto in_expression = [&](const Expr& e) {
      if (!symbols_.contains(e->symbol.get())) return e;
      return make({e->op, e->type, e->operands, e->payload, symbols_.at(e->symbol.get())});
    };
    const Rewriter rewriter = bottom_up(in_expression, [](const Expr& e) { return !e->has_effect; });
    return rewrite_bottom_up(rewrite_expressions(root, rewriter), [&](const Stmt& stmt) { return in_fields(stmt); });
  }

 private:
  BufferRef renamed(const BufferRef& buffer) const {
    return symbols_.contains(buffer.get()) ? std::static_pointer_cast<const Buffer>(symbols_.at(buffer.get())) : buffer;
  }

  Stmt in_fields(const Stmt& stmt) const {
    if (const auto* hint = stmt.as<Prefetch>()) {
      return Prefetch{renamed(hint->buffer), hint->offset, hint->is_for_writing};
    }
    if (const auto* stage = stmt.as<Produce>()) {
      return Produce{stages_.at(stage->stage), stage->body, stage->operations, stage->bytes};
    }
    if (!stmt.as<Block>() || stmt.as<Block>()->buffers.empty()) return stmt;
    Block list = *stmt.as<Block>();
    for (BufferRef& buffer : list.buffers) buffer = renamed(buffer);
    return list;
  }

  std::unordered_map<const Symbol*, std::shared_ptr<const Symbol>> symbols_;
  std::unordered_map<int, int> stages_;
};

}  // namespace

Stmt lower_each_kind_once(const Stmt& root, const StmtFunction& lower, int threads) {
  if (!root.as<Block>()) return lower(root);
  std::vector<Stmt> statements = children_of(root);
  std::vector<StatementForm> forms(statements.size());
  run_compiler_tasks(statements.size(), threads, [&](size_t k) {
    if (!effects_of(statements[k]).runs_routine) forms[k] = form_of(statements[k]);
  });

  std::map<UnitHash, size_t> kinds;
  std::vector<size_t> firsts;  // Of each statement's kind.
  for (size_t k = 0; k < statements.size(); ++k) {
    firsts.push_back(effects_of(statements[k]).runs_routine ? k : kinds.emplace(forms[k].hash, k).first->second);
  }
  run_compiler_tasks(statements.size(), threads, [&](size_t k) {
    if (firsts[k] == k) statements[k] = lower(statements[k]);
  });
  run_compiler_tasks(statements.size(), threads, [&](size_t k) {
    if (firsts[k] != k) statements[k] = Renaming(forms[firsts[k]], forms[k])(statements[firsts[k]]);
  });
  return block(std::move(statements), root.as<Block>()->buffers);
}

}  // namespace taut::detail
