// Short ways to try a whole-tensor operator, or a graph of them.
#pragma once

#include <string>
#include <vector>

#include "tests/support/testing.h"

namespace taut::test {

using Numbers = std::vector<double>;

// Constants.
Tensor data(const std::vector<int64_t>& shape, const Numbers& numbers, DType type = DType::f32);
Tensor list(const Numbers& numbers, DType type = DType::f32);
Tensor ramp(const std::vector<int64_t>& shape, double first = 0, DType type = DType::f32);

// Compiles a tensor with the default schedule, and runs it on the given inputs.
Array computed(const Tensor& tensor, const Given& given = {});
Numbers numbers(const Tensor& tensor, const Given& given = {});

// That gives this shape and these elements, within the tolerance of `given`.
AssertionResult gives(const Tensor& tensor, const std::vector<int64_t>& shape, const Numbers& expected,
                      const Given& given = {});

// The operators of a graph, producers first, without its inputs and constants.
std::vector<std::string> operators_of(const std::vector<Tensor>& outputs);

}  // namespace taut::test
