// The ranges of the values that tensors hold.
#pragma once

#include "te/tensor/definition.h"

namespace taut::detail {

// Of one result of a definition, from its formula and from what is known of the tensors that it reads.
KnownRange infer_range(const Definition& definition, int result);

// A few expressions equal to `e`, each with one more of the integer and boolean stages that it reads written out.
// In all of them, a read that can give only one value is replaced by that.
std::vector<Expr> views_of(const Expr& e);

}  // namespace taut::detail
