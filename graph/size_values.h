// Expressions of sizes as numbers. Exported for the importer, but not part of the API.
#pragma once

#include <taut/tensor.h>

#include <utility>
#include <vector>

namespace taut::detail {

// Of two values for one size the first counts.
using SizeValues = std::vector<std::pair<Expr, int64_t>>;

// An integer or a boolean where these sizes have these values.
[[gnu::visibility("default")]] int64_t number_at_sizes(const Expr& e, const SizeValues& sizes);
// Likewise a tensor's shape.
[[gnu::visibility("default")]] std::vector<int64_t> shape_at(const Tensor& tensor, const SizeValues& sizes);

// The value of an expression without variables. Any other stays as it is.
Expr as_constant(const Expr& e);
// One element of a dense array. Null for f16 and bf16.
[[gnu::visibility("default")]] Expr number_at(const Array& array, int64_t position);
// The elements of a tensor that reads only constants, from a kernel.
std::vector<Expr> compile_and_run(const Tensor& tensor);

}  // namespace taut::detail
