#pragma once

#include <vector>

#include "lower/visit.h"

namespace taut::detail {

// Beside each access to these buffers in the body of a loop, prefetches what it will touch `distance` iterations later.
// Spread out so, the fetches overlap with the work. Gives `body` itself if no such access moves with the loop.
Stmt add_prefetches(const Stmt& body, const Expr& variable, int64_t distance, const std::vector<BufferRef>& buffers);

}  // namespace taut::detail
