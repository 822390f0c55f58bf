// Intrinsics for tests, whose functions are the reference evaluator.
#pragma once

#include <taut/taut.h>

#include <string>

namespace taut::test {

// An intrinsic for any definition that is an expression, or a reduction whose values may be regrouped.
Intrinsic evaluated_intrinsic(const Tensor& definition, const std::vector<Tensor>& inputs);

// One for `elements` along the last axis of a stage, and `values` along its last reduction axis. It is null unless
// the stage reads at affine indices and under no condition, and rounds alike in every implementation.
Intrinsic intrinsic_like(const Schedule& schedule, const Tensor& tensor, int elements, int values,
                         const std::string& name);

}  // namespace taut::test
