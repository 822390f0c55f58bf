// Writes out each unrolled loop. The simplifier runs next, and folds the constants in.
//
//   unrolled for i in 0..2: b[i] = a[2 * i]      becomes      b[0] = a[0];  b[1] = a[2]
#include "lower/passes.h"

namespace taut::detail {

Stmt unroll_loops(const Stmt& root) {
  return rewrite_bottom_up(root, [](const Stmt& stmt) {
    const auto* loop = stmt.as<For>();
    if (!loop || loop->kind != LoopKind::unrolled) return stmt;
    std::vector<Stmt> copies;
    for (int64_t i = loop->begin->payload; i < loop->end->payload; ++i) {
      copies.push_back(substitute(loop->body, loop->variable, integer(i)));
    }
    return block(std::move(copies));
  });
}

}  // namespace taut::detail
