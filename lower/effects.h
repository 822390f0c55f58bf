// What a statement does to the world outside it. A pass that must know all that a statement reads, writes or calls
// asks here, so that a new kind is either described in one place or does not compile.
#pragma once

#include <vector>

#include "lower/buffer.h"

namespace taut::detail {

class Stmt;
struct Block;

// Each list has what is declared outside the statement, once, in order of appearance.
struct Effects {
  std::vector<BufferRef> writes = {};
  std::vector<BufferRef> reads = {};  // Also those that it only prefetches.
  std::vector<const Node*> variables = {};
  bool may_fail = false;         // It has a check.
  bool calls_functions = false;  // By call_extern, which may be called for more elements or fewer.
  bool runs_routine = false;     // By a CallRoutine, which is made exactly as the schedule says.
  bool meets_threads = false;    // By a Sync or a WarpCall, which no thread may skip.
  bool has_gpu_blocks = false, has_gpu_threads = false;  // Loops of those kinds.

  // Those that it writes, and then those that it only reads.
  std::vector<BufferRef> buffers() const;
  bool uses(const Expr& variable) const;
};

// Of a statement and all inside it. It is worked out once for each.
const Effects& effects_of(const Stmt& stmt);

// For each of a block's buffers that is used, the first and the last of its statements that use it.
struct Lifetime {
  BufferRef buffer;
  size_t first, last;
};
std::vector<Lifetime> lifetimes(const Block& block);

}  // namespace taut::detail
