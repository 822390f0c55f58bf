// Constants, and conversions between the element types.
#pragma once

#include "codegen/builder.h"
#include "te/expr/node.h"

namespace taut::detail {

inline bool is_signed_integer(DType type) { return is_integer(type) && !is_unsigned(type); }

Value* emit_constant(Builder& b, const Expr& constant);

// What `cast` means. It rounds once.
Value* emit_cast(Builder& b, Value* value, DType from, DType to);

// Between a value in a register and its element in memory.
Value* to_memory(Builder& b, Value* value, DType type);
Value* from_memory(Builder& b, Value* element, DType type);

}  // namespace taut::detail
