// What the host plan of a program for a GPU does otherwise than that of any other.
#pragma once

#include "codegen/scope.h"
#include "lower/program.h"

namespace taut::detail {

// From here on, the constants are the device's copies, and a load fetches its element from there.
void use_device_memory(Builder& b, Scope& scope, const LoopProgram& program);

void emit_launch(Builder& b, const Scope& scope, const CallUnit& call);

// On any other device this emits nothing.
void tell_simulator_of_new_buffer(Builder& b, const Scope& scope, const Buffer& buffer);

}  // namespace taut::detail
