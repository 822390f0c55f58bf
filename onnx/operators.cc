#include "onnx/operators.h"

#include <fmt/format.h>

#include <numeric>

namespace taut::importer {

Operators standard_operators() {
  Operators table = shape_operators();
  table.merge(activation_operators());
  table.merge(indexing_operators());
  table.merge(control_operators());
  table.merge(sequence_operators());
  table.merge(arithmetic_operators());

  table.merge(matrix_operators());
  table.merge(normalization_operators());
  table.merge(placement_operators());
  table.merge(random_operators());
  table.merge(reduction_operators());
  table.merge(training_operators());

  table.merge(quantization_operators());
  table.merge(attention_operators());
  table.merge(cast_operators());
  table.merge(fused_attention_operators());
  table.merge(gguf_operators());
  table.merge(linear_attention_operators());
  table.merge(packed_matmul_operators());
  table.merge(packing_operators());
  table.merge(quantized_layer_operators());

  table.merge(block_operators());
  table.merge(ngram_operators());
  table.merge(recurrent_operators());
  table.merge(resize_operators());
  table.merge(sampling_operators());
  table.merge(selection_operators());
  table.merge(signal_operators());
  table.merge(window_operators());

  // Before opset 6 this told a runtime which inputs it might overwrite.
  for (auto& [name, converter] : table) converter.attributes.emplace_back("consumed_inputs");
  return table;
}

std::vector<Expr> sizes_from(const Node& node, const std::string& attribute, int k) {
  if (node.has_attribute(attribute)) return Shape(node.attribute<Integers>(attribute)).extents;
  return node.has_input(k) ? node.elements(k) : std::vector<Expr>();
}

Integers integers_from(const Node& node, const std::string& attribute, int k) {
  Integers values;
  for (const Expr& e : sizes_from(node, attribute, k)) values.push_back(fixed(node, e, "its " + attribute));
  return values;
}

Expr only_element(const Node& node, int k) {
  const std::vector<Expr> elements = node.elements(k);
  if (elements.size() != 1) throw Error(fmt::format("its input {} has {} elements, and not one", k, elements.size()));
  return elements[0];
}

Tensors all_inputs(const Node& node) {
  Tensors inputs;
  for (int k = 0; k < node.input_count(); ++k) inputs.push_back(node.input(k));
  return inputs;
}

int counted_from_0(int64_t axis, int rank) {
  if (axis < -rank || axis >= rank) throw Error(fmt::format("there is no axis {} at rank {}", axis, rank));
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

Integers axes_between(int64_t begin, int64_t end) {
  Integers axes(std::max<int64_t>(end - begin, 0));
  std::iota(axes.begin(), axes.end(), begin);
  return axes;
}

Tensor to_type(const Tensor& x, DType type) { return x.dtype() == type ? x : op::cast(x, type); }

Tensor to_working_type(const Tensor& x) {
  return x.dtype() == DType::f16 || x.dtype() == DType::bf16 ? op::cast(x, DType::f32) : x;
}

Tensor one_element_input(const Node& node, int k) {
  const Tensor x = node.input(k);
  return x.rank() == 0 ? x : op::reshape(x, {});
}

Tensor aligned(const Tensor& part, const Tensor& whole, int64_t axis) {
  const Integers added = axes_between(part.rank(), whole.rank() - axis);
  return added.empty() ? part : op::expand_dims(part, added);
}

}  // namespace taut::importer
