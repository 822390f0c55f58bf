// The formulas of functions.cc that other operators need too. They take an f32 or an f64.
#pragma once

#include <taut/expr.h>

namespace taut::op {

// log(1 + x), with all its digits near 0.
Expr log_of_one_plus(const Expr& x);

}  // namespace taut::op
