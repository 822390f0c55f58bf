#pragma once

#include "codegen/expressions.h"

namespace taut::detail {

// Emits a Store: its bundles as whole rows, and its streams as such.
void emit_store(Builder& b, const Scope& scope, const Store& store);

}  // namespace taut::detail
