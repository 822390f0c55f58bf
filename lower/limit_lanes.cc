// Code generation keeps a vector's mask in 64 bits, so a longer vector becomes a loop over vectors.
//
//   vectorized for i in 0..100: S(i)      becomes      for c in 0..2: vectorized for l in 0..64:
//                                                        if 64 * c + l < 100: S(64 * c + l)
#include "lower/passes.h"

namespace taut::detail {

Stmt limit_lanes(const Stmt& root) {
  return rewrite_bottom_up(root, [](const Stmt& stmt) -> Stmt {
    const auto* loop = stmt.as<For>();
    if (!loop || loop->kind != LoopKind::vectorized || loop->end->payload <= max_lanes) return stmt;
    const Expr chunk = new_variable(loop->variable->symbol->name + "_chunk");
    const Expr lane = new_variable("lane");
    const Expr value = (chunk * max_lanes) + lane;
    const Stmt body = If{value < loop->end, substitute(loop->body, loop->variable, value)};
    return For{chunk, integer(0), ceil_div(loop->end, max_lanes), LoopKind::serial,
               For{lane, integer(0), integer(max_lanes), LoopKind::vectorized, body}};
  });
}

}  // namespace taut::detail
