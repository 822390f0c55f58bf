// The layers of a model are mostly alike, so the passes need to see only the first of each kind.
#pragma once

#include "lower/visit.h"

namespace taut::detail {

// Applies `lower` to each statement at root. One that equals an earlier one, but for its buffers, checks and stages,
// gets a copy of that one's result with its own. `lower` runs on that many threads at once.
Stmt lower_each_kind_once(const Stmt& root, const StmtFunction& lower, int threads);

}  // namespace taut::detail
