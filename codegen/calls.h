// Calls of scalar C functions, from scalar and from vector code.
#pragma once

#include <string>

#include "codegen/builder.h"
#include "te/expr/node.h"

namespace taut::detail {

// An Op::call, once for each of the `lanes` in which its guard holds. The operands are the guard and the arguments.
Value* emit_extern_call(Builder& b, const Expr& call, const Values& operands, unsigned lanes);

// A function of libm, given by the name that it has for doubles, on operands of f32 or f64.
Value* emit_libm_call(Builder& b, const std::string& name, const Values& operands);

}  // namespace taut::detail
