// The states of a reduction or a scan, while its loops run.
#pragma once

#include <string>
#include <vector>

#include "bound/plan.h"
#include "lower/ir.h"

namespace taut::detail {

// One state for each iteration of some loops. Each member of the state has a buffer.
struct States {
  std::vector<BufferRef> buffers;
  Expr offset;

  // The places of the present iteration's state, or of one that many further on.
  std::vector<Expr> at(const Expr& shift = integer(0)) const;
};

// `count` neighbouring states for each iteration of those loops from `from` inwards that do not reduce.
States new_states(const Nest& nest, const std::string& role, size_t from, const Expr& count = integer(1));
// The same for each iteration of these loops.
States new_states(const Nest& nest, const std::string& role, const std::vector<Loop>& loops, const Expr& count);

// Stores the next state, which is over the variables of the nest's combiner.
Stmt update_states(const Nest& nest, const std::vector<Expr>& places, const std::vector<Expr>& next);

// The state that follows from two states, of which `a` has the earlier values.
std::vector<Expr> merged_states(const Nest& nest, const std::vector<Expr>& a, const std::vector<Expr>& b);

}  // namespace taut::detail
