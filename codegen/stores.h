// From a Store to instructions.
#pragma once

#include "codegen/expressions.h"

namespace taut::detail {

// Bundles are written as whole rows, and whole vectors of a streamed store bypass the caches.
void emit_store(Builder& b, const Scope& scope, const Store& store);

}  // namespace taut::detail
