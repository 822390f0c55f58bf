// Moves the columns of a tile to and from memory as whole rows, and transposes them in registers.
#pragma once

#include <vector>

#include "codegen/streams.h"

namespace taut::detail {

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

}  // namespace taut::detail
