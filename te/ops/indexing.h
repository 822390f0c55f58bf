// What passes need to know about the gathers and scatters. Their inputs are the data, the indices and any updates.
#pragma once

#include <taut/operator.h>

#include <vector>

namespace taut::op {

bool is_indexing(const Operation& operation);

// Whether it has every value of its first input, and no other.
bool rearranges(const Operation& operation);

// Whether an index outside its axis is an Error, and not clipped or wrapped.
bool refuses_outliers(const Operation& operation);

// Of the axes of the data that the indices pick from.
std::vector<Expr> indexed_extents(const Operation& operation);

// The indices after clipping or wrapping, as i32.
Tensor positions(const Operation& operation, Location where);

// The same operator with the same options, on other inputs.
Tensor index_again(const Operation& operation, const std::vector<Tensor>& inputs, Location where);

}  // namespace taut::op
