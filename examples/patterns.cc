// Matching by type or by shape alone, rewriting, and handing a gather to an accelerator's own kernel.
#include <taut/taut.h>

#include <algorithm>
#include <iostream>
#include <numeric>
using namespace taut;
using namespace taut::pattern;

namespace {

bool constraints_are_separate() {
  const auto add = [](const Shape& shape, DType type) { return op::add(placeholder(shape, type), 1); };
  Pattern half_add = is_op("add").has_dtype(DType::f16);
  Pattern ten_rows = wildcard().has_shape({10, any_size});
  return match(half_add, add({10, 10}, DType::f16)) && match(half_add, add({3, size_var("n"), 7}, DType::f16)) &&
         !match(half_add, add({10, 10}, DType::f32)) && match(ten_rows, add({10, 4}, DType::i8)) &&
         !match(ten_rows, add({4, 10}, DType::i8));
}

bool rewriting_reaches_a_fixed_point() {
  Pattern a = wildcard();
  graph::Rule cancel{is_op("negative", {is_op("negative", {a})}), [&](const Match& m) { return m[a]; }};
  graph::Rule twice{is_op("add", {a, a}), [&](const Match& m) { return op::multiply(m[a], 2); }};

  Tensor x = placeholder({8}, DType::f32, "x");
  std::vector<Tensor> after = graph::rewrite({op::add(x, op::negative(op::negative(x)))}, {cancel, twice});
  std::cout << graph::to_string(after) << '\n';
  return match(is_op("multiply", {is_op("placeholder"), pattern::constant()}), after[0]).has_value();
}

// Stands for a vendor's kernel, which picks one element of each row and takes only i32 indices.
void device_gather(const std::vector<Array>& inputs, const std::vector<Array>& outputs) {
  const int64_t width = inputs[0].shape()[1];
  for (int64_t row = 0; row < outputs[0].size(); ++row) {
    outputs[0].values<float>()[row] = inputs[0].values<float>()[row * width + inputs[1].values<int32_t>()[row]];
  }
}

bool the_gather_is_offloaded() {
  Tensor scores = placeholder({16, 1, 37, 37}, DType::f32, "scores");
  Tensor table = placeholder({16, 1, 1369}, DType::f32, "table");
  Tensor index = op::argmax(op::batch_flatten(scores), 1, {.keep_dims = true});
  Tensor picked =
      op::gather_elements(op::squeeze(table), op::where(op::less(index, 0), op::add(index, 1369), index), 1);

  Pattern data = wildcard().has_type({any_size, any_size}, DType::f32);
  Pattern indices = wildcard().has_type({any_size, 1}, DType::i32);
  // The kernel neither wraps nor checks, so it gets only indices that are proved to be in range.
  const auto is_in_range = [&](const Match& m) {
    auto [low, high] = graph::value_range(m[indices]);
    return low.as_int() >= 0 && high.as_int().value_or(INT64_MAX) < m[data].shape()[1].as_int();
  };
  Tensor result = graph::partition(graph::narrow_indices(graph::simplify_indices({picked})),
                                   is_op("gather_elements", {data, indices}).has_attr("axis", 1), "device_gather",
                                   {.check = is_in_range, .offload = [](const Match&) { return device_gather; }})[0];
  std::cout << graph::to_string({result});

  Array score_values(scores.shape(), DType::f32), table_values(table.shape(), DType::f32);
  for (int row = 0; row < 16; ++row) score_values.values<float>()[row * 1369 + row * 80] = 1;
  std::iota(table_values.values<float>().begin(), table_values.values<float>().end(), 0.0F);
  Array on_host({16, 1}, DType::f32), on_device({16, 1}, DType::f32);
  build(Schedule({picked, result}), {scores, table, picked, result})(score_values, table_values, on_host, on_device);
  return match(is_op("device_gather"), result) &&
         std::ranges::equal(on_host.values<float>(), on_device.values<float>());
}

}  // namespace

int main() {
  const bool right = constraints_are_separate() && rewriting_reaches_a_fixed_point() && the_gather_is_offloaded();
  std::cout << (right ? "Every result is as expected.\n" : "A result is WRONG.\n");
  return right ? 0 : 1;
}
