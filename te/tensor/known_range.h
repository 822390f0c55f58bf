// The ranges of the values that integer tensors hold. A gather needs no check if its indices' range lies in its axis.
//
//   I(i) = argmax over k in 0..n    holds 0 to n - 1
//   J(i) = min(I(i) + 1, 9)         holds 1 to 9
//
// A range is worked out when a tensor is defined, from the ranges of those that it reads.
#pragma once

#include "te/tensor/definition.h"

namespace taut::detail {

// Of one result of a definition, from its formula and from what is known of the tensors that it reads.
KnownRange infer_range(const Definition& definition, int result);

// A few expressions equal to `e`, each with one more of the integer and boolean stages that it reads inlined. What one
// of them hides from a proof, another may show. With L(i) = I(i) < 0:
//
//   select(L(i), 0, I(i))    then    select(I(i) < 0, 0, I(i))
//
// In all of them, a read that can give only one value is replaced by that value.
std::vector<Expr> inlined_forms_of(const Expr& e);

}  // namespace taut::detail
