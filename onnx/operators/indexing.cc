// The converters that pick or place elements by indices.
#include "onnx/operators.h"

namespace taut::importer {
namespace {

Tensors gather(const Node& node) {
  return {op::gather(node.input(0), node.input(1), node.attribute<int64_t>("axis", 0))};
}

Tensors gather_elements(const Node& node) {
  return {op::gather_elements(node.input(0), node.input(1), node.attribute<int64_t>("axis", 0))};
}

Tensors gather_nd(const Node& node) {
  return {op::gather_nd(node.input(0), node.input(1), {.batch_dims = node.attribute<int64_t>("batch_dims", 0)})};
}

// `scatter` combines some updates with some data. A mean counts the element that was there, and is rounded down.
Tensors scattered(const Node& node, const std::function<Tensor(const Tensor&, const Tensor&, op::Combine)>& scatter) {
  using enum op::Combine;
  const Tensor data = node.input(0);
  const Tensor updates = node.input(2);
  if (node.attribute<std::string>("reduction", "") != "mean") {
    return {
        scatter(data, updates,
                choice<op::Combine>(node, "reduction",
                                    {{"none", assign}, {"add", add}, {"mul", multiply}, {"min", min}, {"max", max}}))};
  }
  const DType wide_integer = is_unsigned(data.dtype()) ? DType::u64 : DType::i64;
  const DType wide = is_float(data.dtype()) ? DType::f64 : wide_integer;
  const Tensor total = scatter(op::cast(data, wide), op::cast(updates, wide), add);
  const Tensor count = scatter(op::full(data.shape(), 1, wide), op::full(updates.shape(), 1, wide), add);
  return {op::cast(op::divide(total, count), data.dtype())};
}

Tensors scatter_elements(const Node& node) {
  return scattered(node, [&](const Tensor& data, const Tensor& updates, op::Combine combine) {
    return op::scatter_elements(data, node.input(1), updates, node.attribute<int64_t>("axis", 0), {combine});
  });
}

Tensors scatter_nd(const Node& node) {
  return scattered(node, [&](const Tensor& data, const Tensor& updates, op::Combine combine) {
    return op::scatter_nd(data, node.input(1), updates, {combine});
  });
}

Tensors top_k(const Node& node) {
  const Expr k = node.has_attribute("k") ? node.attribute<int64_t>("k") : as_one_size(node, only_element(node, 1));
  const op::Order order = flag(node, "largest", true) ? op::Order::descending : op::Order::ascending;
  const auto [values, indices] = op::topk(node.input(0), k, node.attribute<int64_t>("axis", -1), {order});
  return {values, indices};
}

}  // namespace

Operators indexing_operators() {
  return {
      {"Gather", for_any_type({gather, {"axis"}})},
      {"GatherElements", for_any_type({gather_elements, {"axis"}})},
      {"GatherND", for_any_type({gather_nd, {"batch_dims"}})},
      {"ScatterElements", {scatter_elements, {"axis", "reduction"}}},
      {"ScatterND", {scatter_nd, {"reduction"}}},
      {"TopK", {top_k, {"axis", "k", "largest", "sorted"}, {1}}},
  };
}

}  // namespace taut::importer
