// Moves the columns of a tile to and from memory as whole rows, and transposes them in registers.
#pragma once

#include <vector>

#include "codegen/access.h"
#include "codegen/streams.h"

namespace taut::detail {

// x86 shuffles most cheaply within pieces of this size, or by whole ones.
inline constexpr unsigned piece_bits = 128;

// A bundle (lower/bundles.h) in memory: a row of `columns` elements for each lane.
struct Tile {
  llvm::Type* element;
  Value* base;
  Value* stride;  // From one row to the next, in elements.
  unsigned columns, lanes;
};

// One vector per column, in memory form.
Values load_columns(Builder& b, const Tile& tile);
std::vector<VectorWrite> writes_of_columns(Builder& b, const Tile& tile, Values columns);

// The same for rows that lie anywhere, and fit in a piece. `first` is the access to the first column.
Values gather_columns(Builder& b, const MemoryAccess& first, unsigned columns);

}  // namespace taut::detail
