#include "lower/equal_stages.h"

#include <map>

#include "lower/unit.h"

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
    if (const auto* hint = stmt.as<Prefetch>()) return Prefetch{renamed(hint->buffer), hint->offset};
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

Stmt lower_each_kind_once(const Stmt& root, const StmtFunction& lower) {
  if (!root.as<Block>()) return lower(root);
  struct Lowered {
    StatementForm form;
    Stmt result;
  };
  std::map<UnitHash, Lowered> kinds;
  return map_children(root, [&](const Stmt& stmt) {
    if (effects_of(stmt).runs_routine) return lower(stmt);
    StatementForm form = form_of(stmt);
    if (const auto first = kinds.find(form.hash); first != kinds.end()) {
      return Renaming(first->second.form, form)(first->second.result);
    }
    const UnitHash hash = form.hash;
    return kinds.emplace(hash, Lowered{std::move(form), lower(stmt)}).first->second.result;
  });
}

}  // namespace taut::detail
