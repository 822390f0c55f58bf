#include "onnx/operators.h"

#include <fmt/format.h>

#include <numeric>

namespace taut::importer {
namespace {

Operators merged_table() {
  Operators table;
  for (const auto part : {activation_operators,
                          arithmetic_operators,
                          attention_operators,
                          block_operators,
                          cast_operators,
                          control_operators,
                          fused_attention_operators,
                          gguf_operators,
                          indexing_operators,
                          linear_attention_operators,
                          matrix_operators,
                          ngram_operators,
                          normalization_operators,
                          packed_matmul_operators,
                          packing_operators,
                          placement_operators,
                          quantization_operators,
                          quantized_layer_operators,
                          random_operators,
                          recurrent_operators,
                          reduction_operators,
                          resize_operators,
                          sampling_operators,
                          selection_operators,
                          sequence_operators,
                          shape_operators,
                          signal_operators,
                          training_operators,
                          window_operators}) {
    table.merge(part());
  }
  // Before opset 6 this told a runtime which inputs it might overwrite.
  for (auto& [name, converter] : table) converter.attributes.emplace_back("consumed_inputs");
  return table;
}

}  // namespace

const Operators& standard_operators() {
  static const Operators& table = *new Operators(merged_table());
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
