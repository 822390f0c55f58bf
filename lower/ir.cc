#include "lower/ir.h"

namespace taut::detail {
namespace {

// A target whose guard has become false has folded to a constant, and is not written.
Stmt live_part(const Store& store) {
  Store live{{}, {}, store.mode};
  for (size_t k = 0; k < store.targets.size(); ++k) {
    if (store.targets[k]->op != Op::load) continue;
    live.targets.push_back(store.targets[k]);
    live.values.push_back(store.values[k]);
  }
  return live.targets.empty() ? Stmt() : Stmt(std::move(live));
}

}  // namespace

std::shared_ptr<const StmtNode> new_stmt_node(StmtKind kind) {
  return {new StmtNode(std::move(kind)), [](const StmtNode* dead) {
            delete_later(dead, [](const void* node) { delete static_cast<const StmtNode*>(node); });
          }};
}

StridedWindow dense_window(const BufferRef& buffer, const std::vector<Expr>& shape) {
  std::vector<Expr> strides(shape.size(), integer(1));
  for (size_t d = shape.size(); d > 1; --d) strides[d - 2] = strides[d - 1] * shape[d - 1];
  return {buffer, integer(0), shape, strides};
}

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

Stmt folded(StmtKind kind) {
  return match(
      kind,  //
      [](For& loop) { return loop.around(loop.body); },
      [](Rounds& rounds) { return rounds.body.empty() ? Stmt() : Stmt(rounds); },
      [](Let& let) { return let.body.empty() ? Stmt() : Stmt(let); },
      [](If& branch) { return if_then(branch.condition, branch.then, branch.otherwise); },
      [](Store& write) { return live_part(write); },  //
      [](Prefetch& hint) { return Stmt(hint); },
      [](Evaluate& evaluate) { return evaluate.value->has_effect ? Stmt(evaluate) : Stmt(); },
      [](Block& list) { return block(std::move(list.statements), std::move(list.buffers)); },
      [](Produce& stage) { return stage.body.empty() ? Stmt() : Stmt(stage); },
      [](Count& count) { return is_false(count.guard) ? Stmt() : Stmt(count); },
      [](CallRoutine& call) { return Stmt(std::move(call)); },  //
      [](Sync& sync) { return Stmt(sync); },                    //
      [](WarpCall& call) { return Stmt(std::move(call)); },     //
      [](Allocate& allocate) { return Stmt(allocate); },        //
      [](CallUnit& call) { return Stmt(std::move(call)); });
}

}  // namespace taut::detail
