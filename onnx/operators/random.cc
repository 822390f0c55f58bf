// The converters that draw random numbers. Each value is a hash of the node's stream and of its own position.
#include <taut/operator.h>
#include <taut/ops_math.h>

#include "onnx/model.h"
#include "onnx/operators.h"

namespace taut::importer {
namespace {

Tensor seed_of(const Node& node) {
  return compute({}, [&] { return random_stream(node); }, "seed");
}

DType drawn_type(const Node& node, DType otherwise) {
  return node.has_attribute("dtype") ? detail::element_type(node.attribute<int64_t>("dtype")) : otherwise;
}

// Draws in the working type of this one.
using Distribution = Tensor (*)(const Node&, const Shape&, DType);

Tensor uniform_between(const Node& node, const Shape& shape, DType type) {
  const auto low = node.attribute<double>("low", 0);
  const Tensor unit = to_working_type(op::random_uniform(shape, seed_of(node), type));
  return op::add(op::multiply(unit, node.attribute<double>("high", 1) - low), low);
}

Tensor normal_about(const Node& node, const Shape& shape, DType type) {
  const Tensor standard = to_working_type(op::random_normal(shape, seed_of(node), type));
  return op::add(op::multiply(standard, node.attribute<double>("scale", 1)), node.attribute<double>("mean", 0));
}

template <Distribution draw>
Tensors drawn_in_shape(const Node& node) {
  const DType type = drawn_type(node, DType::f32);
  return {to_type(draw(node, node.attribute<Integers>("shape"), type), type)};
}

template <Distribution draw>
Tensors drawn_like_input(const Node& node) {
  const DType type = drawn_type(node, node.input(0).dtype());
  return {to_type(draw(node, node.input(0).shape(), type), type)};
}

Tensors bernoulli(const Node& node) {
  const Tensor chance = to_working_type(node.input(0));
  const Tensor is_hit = op::less(op::random_uniform(chance.shape(), seed_of(node), chance.dtype()), chance);
  return {to_type(is_hit, drawn_type(node, node.input(0).dtype()))};
}

// The greatest of the logits, once each has had Gumbel noise added, falls on a class as often as their softmax says.
Tensors multinomial(const Node& node) {
  const Tensor logits = node.input(0);
  if (logits.rank() != 2) throw Error("its input is not a matrix");
  const Shape shape{logits.shape()[0], node.attribute<int64_t>("sample_size", 1), logits.shape()[1]};
  const auto noisy = [](const Tuple& v) { return cast(DType::f64, v[0]) - log(-log(v[1])); };
  const Tensor scores = op::elementwise(
      "gumbel", {op::expand_dims(logits, {1}), op::random_uniform(shape, seed_of(node), DType::f64)}, noisy);
  return {op::argmax(scores, -1, {.index_type = drawn_type(node, DType::i32)})};
}

// Whether it may drop anything. That is an input from opset 12 on, an attribute before 7, and never so in between.
bool may_drop(const Node& node) {
  if (!node.has_input(2)) return node.opset() < 7 && !flag(node, "is_test");
  const Array known = values_of(node.input(2));
  return !known.defined() || known.size() != 1 || known.dtype() != DType::boolean || known.values<bool>()[0];
}

Tensors dropout(const Node& node) {
  const Tensor x = node.input(0);
  const DType mask_type = node.opset() < 10 ? x.dtype() : DType::boolean;
  const Tensor given =
      node.has_input(1) ? one_element_input(node, 1) : op::full({}, node.attribute<double>("ratio", 0.5), DType::f32);
  if (!may_drop(node)) return {x, to_type(op::full(x.shape(), true, DType::boolean), mask_type)};
  const Tensor wide = to_working_type(x);
  Tensor ratio = to_type(given, wide.dtype());
  if (node.has_input(2)) ratio = op::where(one_element_input(node, 2), ratio, 0);
  const Tensor is_kept = op::greater_equal(op::random_uniform(x.shape(), seed_of(node), wide.dtype()), ratio);
  const Tensor y = op::where(is_kept, op::divide(wide, op::subtract(1, ratio)), 0);
  return {to_type(y, x.dtype()), to_type(is_kept, mask_type)};
}

}  // namespace

Operators random_operators() {
  return {
      {"Bernoulli", {bernoulli, {"dtype", "seed"}}},
      {"Dropout", {dropout, {"is_test", "ratio", "seed"}}},
      {"Multinomial", {multinomial, {"dtype", "sample_size", "seed"}}},
      {"RandomNormal", {drawn_in_shape<normal_about>, {"dtype", "mean", "scale", "seed", "shape"}}},
      {"RandomNormalLike", {drawn_like_input<normal_about>, {"dtype", "mean", "scale", "seed"}}},
      {"RandomUniform", {drawn_in_shape<uniform_between>, {"dtype", "high", "low", "seed", "shape"}}},
      {"RandomUniformLike", {drawn_like_input<uniform_between>, {"dtype", "high", "low", "seed"}}},
  };
}

}  // namespace taut::importer
