#pragma once

#include <taut/reduce.h>

#include "te/tensor/formula.h"

namespace taut::detail {

// The reducer at the types of these values.
Combiner combiner_for(const Reducer& reducer, const std::vector<Expr>& values, Location where);

}  // namespace taut::detail
