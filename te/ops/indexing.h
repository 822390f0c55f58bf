// What passes need to know about the gathers and scatters. Their inputs are the data, the indices and any updates.
#pragma once

#include <vector>

#include "te/tensor/operation.h"

namespace taut::op {

// Whether it is one of them.
bool is_indexing(const detail::TypedOperation& operation);

// Whether it has every value of its first input, and no other.
bool rearranges(const detail::TypedOperation& operation);

// Whether an index outside its axis is an Error, and not clipped or wrapped.
bool refuses_out_of_range(const detail::TypedOperation& operation);

// The extents of the axes of the data that the indices pick from.
std::vector<Expr> indexed_extents(const detail::TypedOperation& operation);

// The indices after clipping or wrapping, as i32.
Tensor positions(const detail::TypedOperation& operation, Location where);

// The same operator with the same options, on other inputs.
Tensor index_again(const detail::TypedOperation& operation, const std::vector<Tensor>& inputs, Location where);

}  // namespace taut::op
