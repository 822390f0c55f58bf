// Decides which indices are checked when a kernel runs. With i in 0..8 and A of 8 elements:
//
//   select(i > 0, A(i - 1), 0)   is proved to stay inside A, and is left as it is;
//   A(i + 1)                     is certain to leave A, and is refused;
//   A(X(i))                      might leave it, and becomes select(check(0 <= X(i) && X(i) < 8), A(X(i)), 0).
#pragma once

#include "te/tensor/definition.h"

namespace taut::detail {

// Does that to each read of a definition's formula, and to the write of a scatter. Wrapping must be marked already.
Formula check_indices(Formula formula, const Definition& definition);

}  // namespace taut::detail
