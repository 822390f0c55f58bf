// What gathers and scatters do with their indices, and how to fit a graph to a runtime that has only a plain gather
// and takes no constant indices.
#include <taut/taut.h>

#include <algorithm>
#include <functional>
#include <iostream>
#include <vector>
using namespace taut;

namespace {

template <class T>
Array array(const Shape& shape, const std::vector<T>& values) {
  Array result(shape, dtype_of<T>());
  std::ranges::copy(values, result.values<T>().begin());
  return result;
}

// Runs a graph on its inputs, and gives the floats that come out.
std::vector<float> run(const Tensor& output, std::vector<Tensor> inputs, std::vector<Array> arrays) {
  inputs.push_back(output);
  arrays.emplace_back(output.shape(), DType::f32);
  build(Schedule({output}), inputs).run(arrays);
  return {arrays.back().values<float>().begin(), arrays.back().values<float>().end()};
}

bool is_refused(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    std::cout << error.what() << "\n\n";
    return true;
  }
  return false;
}

bool modes_work() {
  Tensor data = constant(array<float>({5}, {1, 2, 3, 4, 5}), "data");
  Tensor at = placeholder({3}, DType::i64, "at");
  const auto with = [&](const Tensor& t, const std::vector<int64_t>& i) { return run(t, {at}, {array({3}, i)}); };
  Tensor ones = op::full({3}, 1, DType::f32);
  Tensor levels = op::quantize(data, 0.5, 0, DType::i8);
  using Floats = std::vector<float>;
  return with(op::gather(data, at), {-1, -3, 0}) == Floats{5, 3, 1} &&
         with(op::gather(data, at, 0, {op::OutOfRange::clip}), {-1, 7, 1}) == Floats{1, 5, 2} &&
         with(op::gather(data, at, 0, {op::OutOfRange::wrap}), {-1, 7, 1}) == Floats{5, 3, 2} &&
         with(op::scatter_elements(data, at, ones, 0, {op::Combine::add}), {0, 0, -1}) == Floats{3, 2, 3, 4, 6} &&
         with(op::dequantize(op::gather(levels, at), 0.5, 0), {4, 0, 1}) == Floats{5, 1, 2} &&
         is_refused([&] { with(op::gather(data, at), {0, 5, 0}); }) &&
         is_refused([&] { op::gather(data, constant(array<int8_t>({2}, {0, -6}), "fixed")); }) &&
         is_refused([&] { op::gather(data, op::quantize(at, 2, 0, DType::i8)); }) &&
         is_refused([&] { op::gather(data, ones); });
}

// For constant indices: works out now which element of the flattened data each one picks.
Tensor as_plain_gather(const pattern::Match& match) {
  const Operation operation = operation_of(match.root());
  const Tensor& data = operation.inputs[0];
  Tensor offsets = op::gather_elements(op::reshape(op::arange(0, op::flatten(data).shape()[0]), data.shape()),
                                       operation.inputs[1], std::get<int64_t>(operation.attributes.at("axis")));
  Array values(offsets.shape(), DType::i64);
  build(Schedule({offsets}), {offsets})(values);
  return op::gather(op::flatten(data), constant(values, "offsets"));
}

bool graph_fits_the_runtime() {
  Tensor x = placeholder({2, 3}, DType::f32, "x");
  Tensor before = op::gather_elements(x, constant(array<int64_t>({2, 2}, {2, -3, 1, -1}), "indices"), 1);

  std::vector<Tensor> inputs{x};
  std::vector<Array> arrays{array<float>({2, 3}, {10, 11, 12, 20, 21, 22})};
  const std::vector<float> expected = run(before, inputs, arrays);

  pattern::Pattern data = pattern::wildcard(), fixed = pattern::is_op("constant");
  const auto lift_indices = [&](const pattern::Match& match) {
    arrays.push_back(values_of(match[fixed]));
    inputs.push_back(placeholder(match[fixed].shape(), match[fixed].dtype(), match[fixed].name()));
    return op::gather(match[data], inputs.back(), std::get<int64_t>(operation_of(match.root()).attributes.at("axis")));
  };
  const auto taking_constants = [&](const char* name) {
    return pattern::is_op(name, {data, fixed}).has_attr("out_of_range", "error");
  };
  Tensor after = graph::rewrite({before}, {{taking_constants("gather_elements"), as_plain_gather},
                                           {taking_constants("gather"), lift_indices}})[0];

  std::cout << graph::to_string({before}) << '\n' << graph::to_string({after});
  return graph::find_all({after}, pattern::is_op("gather_elements") | fixed).empty() &&
         expected == std::vector<float>{12, 10, 21, 22} && run(after, inputs, arrays) == expected;
}

}  // namespace

int main() {
  const bool right = modes_work() && graph_fits_the_runtime();
  std::cout << (right ? "Every result is as expected.\n" : "A result is WRONG.\n");
  return right ? 0 : 1;
}
