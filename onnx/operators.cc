#include "onnx/operators.h"

#include <fmt/format.h>

#include <numeric>

namespace taut::importer {

Operators standard_operators() {
  Operators table = shape_operators();
  table.merge(arithmetic_operators());

  table.merge(layer_operators());

  table.merge(quantization_operators());

  table.merge(block_operators());
  table.merge(ngram_operators());
  table.merge(recurrent_operators());
  table.merge(resize_operators());
  table.merge(sampling_operators());
  table.merge(selection_operators());
  table.merge(signal_operators());
  table.merge(window_operators());

  return table;
}

std::vector<Expr> sizes_from(const Node& node, const std::string& attribute, int k) {
  if (node.has_attribute(attribute)) return Shape(node.attribute<Integers>(attribute)).extents;
  return node.has_input(k) ? node.elements(k) : std::vector<Expr>();
}

Integers integers_from(const Node& node, const std::string& attribute, int k) {
  Integers values;
  for (const Expr& e : sizes_from(node, attribute, k)) {
    if (!e.as_int()) throw Error(fmt::format("its {} must be integers that do not depend on a size", attribute));
    values.push_back(*e.as_int());
  }
  return values;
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

Tensor aligned(const Tensor& part, const Tensor& whole, int64_t axis) {
  const Integers added = axes_between(part.rank(), whole.rank() - axis);
  return added.empty() ? part : op::expand_dims(part, added);
}

}  // namespace taut::importer
