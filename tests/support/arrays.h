// Arrays to feed to kernels, and ways to look at what comes back.
#pragma once

#include <taut/tensor.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace taut::test {

// The numbers, cast to the type.
Array array_of(DType type, const std::vector<int64_t>& shape, const std::vector<double>& numbers);
Array vector_of(DType type, const std::vector<double>& numbers);
Array filled(DType type, const std::vector<int64_t>& shape, double number);
// first, first + 1, ... in row-major order.
Array counting(DType type, const std::vector<int64_t>& shape, double first = 0);
// Small integers, or quarters for floats, so that sums of them and of their products are exact in any order.
Array random_array(DType type, const std::vector<int64_t>& shape, uint64_t seed);

// A copy that starts or ends at a page that cannot be touched.
enum class Fence : uint8_t { before, after };
Array fenced(const Array& array, Fence side);

// For an extern stage: writes its input backwards.
void reverse_elements(const std::vector<Array>& inputs, const std::vector<Array>& outputs);
// The same as a windowed stage.
Tensor reversed_in_windows(const Tensor& input, const Name& name);

// The elements in row-major order.
std::vector<double> numbers_of(const Array& array);

// Describes the first element that is further from the one expected than tolerance * max(1, |expected|).
// Integers must be equal. NaN equals NaN, and -0 equals +0.
std::optional<std::string> first_difference(const Array& actual, const Array& expected, double tolerance = 0);

}  // namespace taut::test
