// A masked load is slower than a plain one, and many times so where the CPU has no instruction for it. The mask can go
// where the load cannot leave its buffer:
//
//   f32 t[8]                                                      f32 t[8]
//   b[l if l < n] = t[l if l < n] + 1           becomes           b[l if l < n] = t[l] + 1
//   b[l] = select(c[l], a[l if c[l]], 0)                          b[l] = select(c[l], a[l], 0)
//
// The extra lanes hold whatever was there, and are never stored.
#include <unordered_set>

#include "lower/passes.h"

namespace taut::detail {
namespace {

using BufferSet = std::unordered_set<BufferRef>;

bool may_unmask(const Expr& load, const Facts& facts, const BufferSet& own) {
  const Expr &guard = guard_of(load), &offset = offset_of(load);
  const BufferRef buffer = buffer_of(load);
  if (guard->has_check || guard->has_call) return false;
  // A guard of an argument that is not from data is there to keep the load inside, so no proof is tried. The gaps of a
  // view are not the kernel's to read.
  if (!own.contains(buffer) && (!guard->has_data || !buffer->strides.empty())) return false;
  return facts.proves(offset >= 0 && offset < buffer->elements);
}

bool may_trap(const Expr& e) {
  return (e->op == Op::div || e->op == Op::mod) && !is_float(e->type) && e->operands[1]->has_data;
}

Stmt unmask(const Stmt& stmt, const Facts& facts, BufferSet& own) {
  if (stmt.empty()) return stmt;
  if (const auto* list = stmt.as<Block>()) own.insert(list->buffers.begin(), list->buffers.end());
  if (const auto* loop = stmt.as<For>()) {
    return map_children(stmt, [&](const Stmt& body) { return unmask(body, loop->inside(facts), own); });
  }
  if (const auto* branch = stmt.as<If>(); branch && !branch->condition->has_effect) {
    const Stmt then = unmask(branch->then, facts.assuming(branch->condition), own);
    const Stmt otherwise = unmask(branch->otherwise, facts, own);
    if (then.same_as(branch->then) && otherwise.same_as(branch->otherwise)) return stmt;
    return If{branch->condition, then, otherwise};
  }
  if (!stmt.as<Store>()) return map_children(stmt, [&](const Stmt& child) { return unmask(child, facts, own); });
  Store write = *stmt.as<Store>();
  ExprMap unmasked;
  for (const Expr& e : find_all(write.values, Op::load)) {
    if (!is_true(guard_of(e)) && may_unmask(e, facts, own)) unmasked[e] = with_guard(e, boolean(true));
  }
  // Only a value may come from memory that was never written: no address, guard, check or divisor depends on one.
  const auto is_opaque = [&](const Expr& e) {
    return !e->has_data || may_trap(e) || (is_effect(e->op) && !unmasked.contains(e));
  };
  write.values = replacement(unmasked, is_opaque)(write.values);
  return write;
}

}  // namespace

Stmt unmask_safe_loads(const Stmt& root) {
  BufferSet own;
  return unmask(root, Facts(), own);
}

}  // namespace taut::detail
