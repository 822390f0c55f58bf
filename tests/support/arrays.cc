#include "tests/support/arrays.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/mman.h>
#include <taut/windowed_stage.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <random>
#include <ranges>
#include <stdexcept>

#include "tests/support/scalar.h"

namespace taut::test {
namespace {

template <class NumberAt>
Array tabulate(DType type, const std::vector<int64_t>& shape, NumberAt number_at) {
  Array array(shape, type);
  for (int64_t k = 0; k < array.size(); ++k) set_element(array, k, convert({.real = number_at(k)}, DType::f64, type));
  return array;
}

bool is_close(double actual, double expected, double tolerance) {
  if (std::isnan(expected)) return std::isnan(actual);
  if (std::isinf(expected)) return actual == expected;
  return std::abs(actual - expected) <= tolerance * std::max(1.0, std::abs(expected));
}

std::vector<int64_t> indices_at(int64_t position, std::vector<int64_t> shape) {
  for (int64_t& extent : std::views::reverse(shape)) {
    const int64_t index = position % extent;
    position /= std::exchange(extent, index);
  }
  return shape;
}

void reverse_window(const std::vector<TensorWindow>& inputs, const std::vector<TensorWindow>& outputs) {
  const Array &from = inputs[0].array, &to = outputs[0].array;
  if (from.shape() != to.shape()) throw std::runtime_error("the window of the input is not what the output needs");
  const int64_t width = byte_size(to.dtype());
  for (int64_t k = 0; k < to.size(); ++k) {
    int64_t source = 0, target = 0, rest = k;
    for (size_t d = to.shape().size(); d-- > 0; rest /= to.shape()[d]) {
      target += rest % to.shape()[d] * to.strides()[d];
      source += (to.shape()[d] - 1 - (rest % to.shape()[d])) * from.strides()[d];
    }
    std::memcpy(static_cast<char*>(to.data()) + (target * width), static_cast<char*>(from.data()) + (source * width),
                width);
  }
}

}  // namespace

Array array_of(DType type, const std::vector<int64_t>& shape, const std::vector<double>& numbers) {
  Array array = tabulate(type, shape, [&](int64_t k) { return numbers.at(k); });
  if (array.size() != std::ssize(numbers)) throw std::logic_error("more numbers than the shape holds");
  return array;
}

Array vector_of(DType type, const std::vector<double>& numbers) {
  return array_of(type, {std::ssize(numbers)}, numbers);
}

Array filled(DType type, const std::vector<int64_t>& shape, double number) {
  return tabulate(type, shape, [&](int64_t) { return number; });
}

Array counting(DType type, const std::vector<int64_t>& shape, double first) {
  return tabulate(type, shape, [&](int64_t k) { return first + static_cast<double>(k); });
}

Array random_array(DType type, const std::vector<int64_t>& shape, uint64_t seed) {
  std::mt19937_64 bits(seed);
  return tabulate(type, shape, [&](int64_t) {
    const auto number = static_cast<double>(bits() % (type == DType::boolean ? 2 : 128));
    if (is_float(type)) return (number - 64) / 4;
    return is_integer(type) && !is_unsigned(type) ? number - 64 : number;
  });
}

Array fenced(const Array& array, Fence side) {
  const int64_t page = sysconf(_SC_PAGESIZE);
  const int64_t bytes = array.size() * byte_size(array.dtype());
  const int64_t usable = (bytes + page - 1) / page * page;
  const size_t mapped = usable + 2 * page;
  void* pages = mmap(nullptr, mapped, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) throw std::bad_alloc();
  const std::shared_ptr<void> owner(pages, [mapped](void* start) { munmap(start, mapped); });

  std::byte* first = static_cast<std::byte*>(pages) + page;
  if (mprotect(first, usable, PROT_READ | PROT_WRITE) != 0) throw std::bad_alloc();
  if (side == Fence::after) first += usable - bytes;
  std::copy_n(static_cast<const std::byte*>(array.data()), bytes, first);
  return Array::wrap(first, array.shape(), array.dtype(), owner);
}

void reverse_elements(const std::vector<Array>& inputs, const std::vector<Array>& outputs) {
  const int64_t size = inputs[0].size();
  for (int64_t k = 0; k < size; ++k) set_element(outputs[0], k, element_of(inputs[0], size - 1 - k));
}

Tensor reversed_in_windows(const Tensor& input, const Name& name) {
  const auto mirror = [&](const Tuple& indices) {
    std::vector<IndexRange> ranges;
    for (size_t d = 0; d < indices.size(); ++d) {
      ranges.push_back({input.shape()[d] - 1 - indices[d], input.shape()[d] - indices[d]});
    }
    return InputRanges{ranges};
  };
  return windowed_stage(input.shape(), {input.dtype()}, {input}, mirror, reverse_window, name)[0];
}

std::vector<double> numbers_of(const Array& array) {
  std::vector<double> numbers(array.size());
  for (int64_t k = 0; k < array.size(); ++k) numbers[k] = convert(element_of(array, k), array.dtype(), DType::f64).real;
  return numbers;
}

std::optional<std::string> first_difference(const Array& actual, const Array& expected, double tolerance) {
  const DType type = expected.dtype();
  if (actual.dtype() != type || actual.shape() != expected.shape()) return "has another type or shape";
  for (int64_t k = 0; k < expected.size(); ++k) {
    const Scalar found = element_of(actual, k);
    const Scalar wanted = element_of(expected, k);
    if (is_float(type) ? is_close(found.real, wanted.real, tolerance) : found.integer == wanted.integer) continue;
    return fmt::format("has {} at ({}), and should have {}", text_of(found, type),
                       fmt::join(indices_at(k, expected.shape()), ", "), text_of(wanted, type));
  }
  return std::nullopt;
}

}  // namespace taut::test
