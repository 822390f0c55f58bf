// A masked load is slower than a plain one. The mask can go where the load cannot leave a buffer of the program's own:
//
//   f32 t[8]                                                      f32 t[8]
//   b[l if l < n] = t[l if l < n] + 1           becomes           b[l if l < n] = t[l] + 1
//
// The extra lanes hold whatever was there, and are never stored.
#include <unordered_set>

#include "lower/passes.h"

namespace taut::detail {
namespace {

Stmt unmask(const Stmt& stmt, const Facts& facts, std::unordered_set<BufferRef>& own) {
  if (const auto* list = stmt.as<Block>()) own.insert(list->buffers.begin(), list->buffers.end());
  if (const auto* loop = stmt.as<For>()) {
    return map_children(stmt, [&](const Stmt& body) { return unmask(body, loop->inside(facts), own); });
  }
  if (!stmt.as<Store>()) return map_children(stmt, [&](const Stmt& child) { return unmask(child, facts, own); });
  // Only a value may come from memory that was never written: no address, guard or check depends on one.
  const auto unmasked_if_safe = [&](const Expr& e) {
    const Expr& offset = offset_of(e);
    const bool is_safe = !guard_of(e)->has_effect && own.contains(buffer_of(e)) && is_float(e->type) &&
                         facts.proves(offset >= 0 && offset < buffer_of(e)->elements);
    return is_safe ? with_guard(e, boolean(true)) : e;
  };
  Store write = *stmt.as<Store>();
  ExprMap unmasked;
  for (const Expr& e : find_all(write.values, Op::load)) {
    if (!is_true(guard_of(e))) unmasked[e] = unmasked_if_safe(e);
  }
  // A load inside another's address or guard keeps its own.
  const auto is_opaque = [&](const Expr& e) { return !e->has_data || (is_effect(e->op) && !unmasked.contains(e)); };
  write.values = replacement(unmasked, is_opaque)(write.values);
  return write;
}

}  // namespace

Stmt unmask_safe_loads(const Stmt& root) {
  std::unordered_set<BufferRef> own;
  return unmask(root, Facts(), own);
}

}  // namespace taut::detail
