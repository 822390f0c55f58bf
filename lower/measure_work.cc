// Says what each stage at root does, for a profile. For 64 x 64 matrices of f32:
//
//   for i: for j: for k: C[i, j] += A[i, k] * B[k, j]      has 2 * 64^3 operations, and moves 3 * 4 * 64^2 bytes
//
// The bytes are the least that must pass between the stage and the rest of the program: all of each buffer, or else as
// much as it accesses. Guards are taken to hold, and a loop whose extent is not made of sizes to run once.
#include "lower/passes.h"

namespace taut::detail {
namespace {

struct Work {
  Expr operations = integer(0);
  std::unordered_map<const Buffer*, Expr> accesses;
};

// Of the arithmetic that leads to these values, and not of that on their addresses.
int64_t operations_in(std::vector<Expr> pending) {
  int64_t count = 0;
  std::unordered_set<Expr> seen;
  while (!pending.empty()) {
    const Expr e = pending.back();
    pending.pop_back();
    if (!e->has_data || e->op == Op::load || !seen.insert(e).second) continue;
    if (e->op != Op::cast && e->op != Op::select) count += e->op == Op::fma ? 2 : 1;
    pending.insert(pending.end(), e->operands.begin(), e->operands.end());
  }
  return count;
}

void add_work(const Stmt& stmt, Expr times, Work& work) {
  if (stmt.empty()) return;
  const auto repeat = [&](const Expr& extent) { times = is_over_sizes(extent) ? times * max(extent, 0) : times; };
  if (const auto* loop = stmt.as<For>()) repeat(loop->end - loop->begin);
  if (const auto* rounds = stmt.as<Rounds>(); rounds && is_true(rounds->condition)) repeat(rounds->end);
  if (const auto* write = stmt.as<Store>()) work.operations = work.operations + (times * operations_in(write->values));
  for (const Expr& access : find_all(expressions_of(stmt), Op::load)) {
    Expr& count = work.accesses.try_emplace(buffer_of(access).get(), integer(0)).first->second;
    count = count + times;
  }
  for (const Stmt& child : children_of(stmt)) add_work(child, times, work);
}

Stmt with_work(const Stmt& stmt) {
  if (!stmt.as<Produce>()) return stmt;
  Work work;
  add_work(stmt, integer(1), work);
  Produce stage = *stmt.as<Produce>();
  stage.operations = work.operations;
  for (const BufferRef& buffer : effects_of(stmt).buffers()) {
    const auto found = work.accesses.find(buffer.get());
    const Expr elements = found == work.accesses.end() ? buffer->elements : min(buffer->elements, found->second);
    stage.bytes = stage.bytes + (elements * byte_size(buffer->type));
  }
  return stage;
}

}  // namespace

Stmt measure_work(const Stmt& root) { return root.as<Block>() ? map_children(root, with_work) : with_work(root); }

}  // namespace taut::detail
