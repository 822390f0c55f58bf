#include "tests/support/operators.h"

namespace taut::test {

Tensor data(const std::vector<int64_t>& shape, const Numbers& numbers, DType type) {
  return constant(array_of(type, shape, numbers));
}

Tensor list(const Numbers& numbers, DType type) { return constant(vector_of(type, numbers)); }
Tensor ramp(const std::vector<int64_t>& shape, double first, DType type) {
  return constant(counting(type, shape, first));
}

Array computed(const Tensor& tensor, const Given& given) {
  std::vector<Tensor> arguments;
  for (const auto& [input, array] : given.inputs) arguments.push_back(input);
  arguments.push_back(tensor);
  std::vector<Array> arrays = arrays_for(arguments, given);
  for (Array& array : arrays) array = fenced(array, Fence::after);
  build(Schedule({tensor}), arguments).run(arrays);
  return arrays.back();
}

Numbers numbers(const Tensor& tensor, const Given& given) { return numbers_of(computed(tensor, given)); }

AssertionResult gives(const Tensor& tensor, const std::vector<int64_t>& shape, const Numbers& expected,
                      const Given& given) {
  const Array actual = computed(tensor, given);
  if (actual.shape() != shape) {
    return ::testing::AssertionFailure() << "the shape is " << ::testing::PrintToString(actual.shape());
  }
  const auto difference = first_difference(actual, array_of(tensor.dtype(), shape, expected), given.tolerance);
  return difference ? ::testing::AssertionFailure() << *difference : ::testing::AssertionSuccess();
}

std::vector<std::string> operators_of(const std::vector<Tensor>& outputs) {
  std::vector<std::string> names;
  for (const Tensor& tensor : graph::tensors(outputs)) {
    const Operation operation = operation_of(tensor);
    if (!operation.inputs.empty()) names.push_back(operation.name);
  }
  return names;
}

}  // namespace taut::test
