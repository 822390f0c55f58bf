// Elementary functions of f32, as inline polynomials.
//
// They work on any number of lanes, and give the same bits in each.
#pragma once

#include "codegen/builder.h"

namespace taut::detail {

// x * y + z, of f32 or f64, rounded once if the target fuses.
Value* emit_multiply_add(Builder& b, Value* x, Value* y, Value* z);

Value* emit_exp(Builder& b, Value* x);
Value* emit_log(Builder& b, Value* x);
Value* emit_tanh(Builder& b, Value* x);
Value* emit_erf(Builder& b, Value* x);
Value* emit_sin(Builder& b, Value* x);
Value* emit_cos(Builder& b, Value* x);
Value* emit_pow(Builder& b, Value* x, Value* y);

}  // namespace taut::detail
