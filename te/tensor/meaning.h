// What a definition means, down to the last bit and the last error.
//
//   as written:  C(i) = A(X(i)) * B(i) + 1
//   its meaning: C(i) = fma(select(check(0 <= X(i) && X(i) < n), A(X(i)), 0), B(i), 1)
//
// Three things are decided: which i64 arithmetic may wrap, which multiplies fuse with an add, and which indices are
// checked. Inlining or splitting first would change all three, so they are decided on the definition alone, and every
// schedule starts from the result.
#pragma once

#include "te/tensor/definition.h"

namespace taut::detail {

// The definition's formula with those decisions written in. It is worked out when it is first asked for, by any
// thread, and lives as long as the definition. Each call refuses a read or a write that is certain to be out of range.
const Formula& meaning_of(const Definition& definition);

}  // namespace taut::detail
