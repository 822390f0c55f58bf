#include "lower/ir.h"

#include <unordered_set>

#include "runtime/array.h"

namespace taut::detail {
namespace {

void transform(std::vector<Expr>& exprs, const ExprFunction& function) {
  for (Expr& e : exprs) e = function(e);
}

// A target whose guard has become false folds to a constant, and is not written.
Stmt live_part(const Store& store) {
  Store live{{}, {}, store.streams};
  for (size_t k = 0; k < store.targets.size(); ++k) {
    if (store.targets[k]->op != Op::load) continue;
    live.targets.push_back(store.targets[k]);
    live.values.push_back(store.values[k]);
  }
  return live.targets.empty() ? Stmt() : Stmt(live);
}

}  // namespace

std::shared_ptr<Buffer> new_buffer(std::string name, DType type, Expr elements) {
  auto buffer = std::make_shared<Buffer>(std::move(name));
  buffer->type = type;
  buffer->elements = std::move(elements);
  return buffer;
}

int64_t stream_alignment(int64_t vector_bytes) {
  if (vector_bytes % cache_line_bytes == 0) return cache_line_bytes;
  return vector_bytes == 16 || vector_bytes == 32 ? vector_bytes : 0;
}

Expr load(const BufferRef& buffer, const Expr& offset, const Expr& guard) {
  return make({Op::load, buffer->type, {guard, offset}, 0, buffer});
}

BufferRef buffer_of(const Expr& load) { return std::static_pointer_cast<const Buffer>(load->symbol); }

Stmt block(std::vector<Stmt> statements, std::vector<BufferRef> buffers) {
  Block flat{{}, std::move(buffers)};
  for (Stmt& statement : statements) {
    if (const auto* inner = statement.as<Block>(); inner && inner->buffers.empty()) {
      flat.statements.insert(flat.statements.end(), inner->statements.begin(), inner->statements.end());
    } else if (!statement.empty()) {
      flat.statements.push_back(std::move(statement));
    }
  }
  if (flat.statements.empty()) return {};
  return flat.statements.size() == 1 && flat.buffers.empty() ? flat.statements[0] : Stmt(std::move(flat));
}

Stmt if_then(const Expr& condition, const Stmt& then, const Stmt& otherwise) {
  if (is_true(condition)) return then;
  if (is_false(condition)) return otherwise;
  if (then.empty()) return otherwise.empty() ? Stmt() : Stmt(If{!condition, otherwise});
  return If{condition, then, otherwise};
}

Stmt for_loop(const Expr& variable, const Expr& begin, const Expr& end, LoopKind kind, const Stmt& body) {
  const bool is_constant = begin->op == Op::constant && end->op == Op::constant;
  if (body.empty() || (is_constant && end->payload <= begin->payload)) return {};
  return For{variable, begin, end, kind, body};
}

Stmt For::around(const Stmt& other) const { return for_loop(variable, begin, end, kind, other); }

Stmt store(const Expr& target, const Expr& value) { return live_part({{target}, {value}}); }

std::vector<Stmt> children_of(const Stmt& stmt) {
  if (const auto* loop = stmt.as<For>()) return {loop->body};
  if (const auto* branch = stmt.as<If>()) return {branch->then, branch->otherwise};
  if (const auto* list = stmt.as<Block>()) return list->statements;
  if (const auto* produce = stmt.as<Produce>()) return {produce->body};
  return {};
}

std::vector<Expr> expressions_of(const Stmt& stmt) {
  if (const auto* loop = stmt.as<For>()) return {loop->begin, loop->end};
  if (const auto* branch = stmt.as<If>()) return {branch->condition};
  if (const auto* evaluate = stmt.as<Evaluate>()) return {evaluate->value};
  if (const auto* count = stmt.as<Count>()) return {count->guard};
  if (const auto* hint = stmt.as<Prefetch>()) return {hint->offset};
  std::vector<Expr> exprs;
  if (const auto* write = stmt.as<Store>()) {
    exprs = write->values;
    exprs.insert(exprs.end(), write->targets.begin(), write->targets.end());
  }
  return exprs;
}

Stmt map_children(const Stmt& stmt, const StmtFunction& function) {
  const std::vector<Stmt> before = children_of(stmt);
  std::vector<Stmt> after;
  after.reserve(before.size());
  for (const Stmt& child : before) after.push_back(child.empty() ? child : function(child));
  if (std::ranges::equal(before, after, &Stmt::same_as)) return stmt;
  if (const auto* loop = stmt.as<For>()) return loop->around(after[0]);
  if (const auto* branch = stmt.as<If>()) return if_then(branch->condition, after[0], after[1]);
  if (const auto* produce = stmt.as<Produce>()) return after[0].empty() ? Stmt() : Produce{produce->stage, after[0]};
  return block(std::move(after), stmt.as<Block>()->buffers);
}

Stmt map_expressions(const Stmt& stmt, const ExprFunction& function) {
  if (const auto* loop = stmt.as<For>()) {
    return for_loop(loop->variable, function(loop->begin), function(loop->end), loop->kind, loop->body);
  }
  if (const auto* branch = stmt.as<If>()) return if_then(function(branch->condition), branch->then, branch->otherwise);
  if (const auto* evaluate = stmt.as<Evaluate>()) {
    const Expr value = function(evaluate->value);
    return value->has_effect ? Evaluate{value} : Stmt();
  }
  if (const auto* count = stmt.as<Count>()) {
    const Expr guard = function(count->guard);
    return is_false(guard) ? Stmt() : Count{count->stage, guard};
  }
  if (const auto* hint = stmt.as<Prefetch>()) return Prefetch{hint->buffer, function(hint->offset)};
  if (!stmt.as<Store>()) return stmt;
  Store write = *stmt.as<Store>();
  transform(write.values, function);
  transform(write.targets, function);
  return live_part(write);
}

void visit(const Stmt& root, const std::function<void(const Stmt&)>& function) {
  if (root.empty()) return;
  function(root);
  for (const Stmt& child : children_of(root)) visit(child, function);
}

Stmt rewrite_bottom_up(const Stmt& root, const StmtFunction& rule) {
  const Stmt rebuilt = map_children(root, [&](const Stmt& child) { return rewrite_bottom_up(child, rule); });
  return rebuilt.empty() ? rebuilt : rule(rebuilt);
}

Stmt rewrite_expressions(const Stmt& root, Rewriter rewriter) {
  const ExprFunction function = [&](const Expr& e) { return rewriter(e); };
  return rewrite_bottom_up(root, [&](const Stmt& stmt) { return map_expressions(stmt, function); });
}

Stmt substitute(const Stmt& root, const Expr& variable, const Expr& value) {
  return rewrite_expressions(root, substitution({{variable, value}}));
}

std::vector<Expr> all_expressions(const Stmt& root) {
  std::vector<Expr> exprs;
  visit(root, [&](const Stmt& stmt) { std::ranges::copy(expressions_of(stmt), std::back_inserter(exprs)); });
  return exprs;
}

std::vector<BufferRef> buffers_used(const Stmt& root) {
  std::vector<BufferRef> buffers;
  for (const Expr& e : find_all(all_expressions(root), Op::load)) buffers.push_back(buffer_of(e));
  visit(root, [&](const Stmt& stmt) {
    if (const auto* hint = stmt.as<Prefetch>()) buffers.push_back(hint->buffer);
    if (const auto* call = stmt.as<CallExtern>()) {
      for (const ShapedBuffer& input : call->inputs) buffers.push_back(input.buffer);
      for (const ShapedBuffer& output : call->outputs) buffers.push_back(output.buffer);
    }
  });
  std::unordered_set<BufferRef> seen;
  std::erase_if(buffers, [&](const BufferRef& buffer) { return !seen.insert(buffer).second; });
  return buffers;
}

std::vector<Lifetime> lifetimes(const Block& block) {
  if (block.buffers.empty()) return {};
  std::unordered_map<BufferRef, Lifetime> spans;
  for (size_t k = 0; k < block.statements.size(); ++k) {
    for (const BufferRef& buffer : buffers_used(block.statements[k])) {
      spans.try_emplace(buffer, Lifetime{buffer, k, k}).first->second.last = k;
    }
  }
  std::vector<Lifetime> used;
  for (const BufferRef& buffer : block.buffers) {
    if (const auto span = spans.find(buffer); span != spans.end()) used.push_back(span->second);
  }
  return used;
}

}  // namespace taut::detail
