// Stores of whole vectors, which may bypass the caches.
#pragma once

#include <vector>

#include "codegen/builder.h"

namespace taut::detail {

// A vector in memory form, and where it goes.
struct VectorWrite {
  Value* address;
  Value* vector;
};

void emit_write(Builder& b, const VectorWrite& write);

// The stores are non-temporal if all of them turn out to be aligned, and otherwise ordinary.
void emit_streams(Builder& b, const std::vector<VectorWrite>& writes);

// Another thread sees a non-temporal store only after a fence. In a finished function that has such stores, this puts
// one before each return and each call of the runtime.
void fence_streams(Builder& b);

}  // namespace taut::detail
