// Loads and stores, scalar and vector, under their guards.
#pragma once

#include <cstdint>
#include <optional>

#include "codegen/builder.h"

namespace taut::detail {

// Offsets from `begin` up to but without `end`.
struct OffsetRange {
  int64_t begin, end;
};

struct MemoryAccess {
  DType type;
  Value* base;
  Value* offsets;  // From the base, in elements: a vector of i64, or null if all lanes are at the base.
  Value* guard;
  // Where the buffer lies, if that is known and no other thread can see it. Whole vectors may then be read and written
  // in spite of the guard, which lets LLVM keep the buffer in registers.
  std::optional<OffsetRange> private_range = {};
  bool avoids_branch = false;  // For a scalar load.
  bool is_indexed = false;     // The offsets come from data.
};

// Values are in register form. A load gives 0 where the guard is false, and reads nothing beyond the
// lowest and the highest element that it is asked for.
Value* emit_load(Builder& b, const MemoryAccess& access);

void emit_store(Builder& b, const MemoryAccess& access, Value* value);

// Of a vector access, one for each lane.
Values lane_addresses(Builder& b, const MemoryAccess& access);

}  // namespace taut::detail
