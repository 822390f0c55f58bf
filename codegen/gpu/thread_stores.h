// The statements by which a thread of a GPU writes.
#pragma once

#include "codegen/scope.h"

namespace taut::detail {

void emit_thread_store(Builder& b, const Scope& scope, const Store& store);
void emit_warp_call(Builder& b, const Scope& scope, const WarpCall& call);

}  // namespace taut::detail
