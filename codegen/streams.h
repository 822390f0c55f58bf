// Stores of whole vectors, which may pass the caches by.
#pragma once

#include <vector>

#include "codegen/builder.h"

namespace taut::detail {

// A vector in memory form, and where it goes.
struct Write {
  Value* address;
  Value* vector;
};

void emit_write(Builder& b, const Write& write);

// The stores are non-temporal if all of them turn out to be aligned, and otherwise ordinary.
void emit_streams(Builder& b, const std::vector<Write>& writes);

// A thread sees its own non-temporal stores. This fences them wherever a finished function lets other threads look.
void fence_streams(Builder& b);

}  // namespace taut::detail
