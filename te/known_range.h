// The ranges of the values that tensors hold.
#pragma once

#include "te/definition.h"

namespace taut::detail {

// Of one result of a definition, from its formula and from what is known of the tensors that it reads.
KnownRange infer_range(const Definition& definition, int result);

// `e` with each read that can give only one value replaced by that.
Expr fold_single_values(const Expr& e);

// Likewise, and with each other read of a plain integer or boolean stage written out.
Expr look_through_reads(const Expr& e);

}  // namespace taut::detail
