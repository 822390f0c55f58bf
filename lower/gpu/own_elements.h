#pragma once

#include <optional>

#include "lower/visit.h"

namespace taut::detail {

// How a block's buffer falls apart into one for each thread.
struct OwnElements {
  int64_t count = 0;
  std::unordered_map<Expr, int64_t> places = {};  // In the thread's buffer, by the offset in the block's.
};

// None unless each element of the buffer is only ever touched by one thread, at an offset that follows from the number
// of the thread alone.
std::optional<OwnElements> own_elements(const Stmt& in_block, const BufferRef& buffer);

}  // namespace taut::detail
