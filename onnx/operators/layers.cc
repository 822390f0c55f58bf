// The converters for the layers of neural networks.
#include <fmt/format.h>
#include <taut/operator.h>

#include <algorithm>

#include "onnx/model.h"
#include "onnx/operators.h"

namespace taut::importer {
namespace {

// Before opset 13 these work on all the axes from `axis` on.
Operator softmax(Tensor (*function)(const Tensor&, int64_t, Location)) {
  const auto convert = [=](const Node& node) {
    const Tensor x = node.input(0);
    const int axis = axis_of(node, node.opset() < 13 ? std::min(1, x.rank() - 1) : -1, x.rank());
    if (node.opset() >= 13 || axis == x.rank() - 1) return Tensors{function(x, axis, nowhere)};
    return Tensors{op::reshape(function(op::batch_flatten(x, axis), 1, nowhere), x.shape())};
  };
  return {convert, {"axis"}};
}

// alpha * A * B + beta * C, where A and B may be transposed.
Tensors gemm(const Node& node) {
  const auto factor = [&](int k, const std::string& transposed) {
    if (node.input(k).rank() != 2) throw Error(fmt::format("its input {} is not a matrix", k));
    return flag(node, transposed) ? op::transpose(node.input(k)) : node.input(k);
  };
  const auto scaled = [&](const Tensor& x, const std::string& name) {
    const auto scale = node.attribute<double>(name, 1);
    if (scale == 1) return x;
    return is_float(x.dtype()) ? op::multiply(x, scale)
                               : op::cast(op::multiply(op::cast(x, DType::f64), scale), x.dtype());
  };
  const Tensor product = scaled(op::matmul(factor(0, "transA"), factor(1, "transB")), "alpha");
  if (!node.has_input(2)) return {product};
  // With a beta of 0 the shape of C is still checked, but not even a NaN in it reaches the result.
  const Tensor addend = op::broadcast_to(scaled(node.input(2), "beta"), product.shape());
  return {node.attribute<double>("beta", 1) == 0 ? product : op::add(product, addend)};
}

// The mean and the variance, with extent 1 on these axes.
std::pair<Tensor, Tensor> moments(const Tensor& x, const Integers& axes) {
  const Tensor centre = op::reduce_mean(x, axes, {.keep_dims = true});
  const Tensor offsets = op::subtract(x, centre);
  return {centre, op::reduce_mean(op::multiply(offsets, offsets), axes, {.keep_dims = true})};
}

Tensors batch_normalization(const Node& node) {
  if (!flag(node, "spatial", true)) throw detail::UnsupportedOnnx("spatial = 0 is not supported");
  const Tensor x = node.input(0);
  const auto normalized = [&](const Tensor& centre, const Tensor& variance) {
    return op::batch_norm(x, node.input(1), node.input(2), centre, variance,
                          {.epsilon = node.attribute<double>("epsilon", 1e-5)});
  };
  if (!flag(node, "training_mode")) return {normalized(node.input(3), node.input(4))};
  // In training the statistics are those of this batch, and the given ones are moved toward them.
  Integers axes = axes_between(2, x.rank());
  axes.push_back(0);
  const auto [centre, variance] = moments(x, axes);
  const auto running = [&](const Tensor& before, const Tensor& now) {
    const auto momentum = node.attribute<double>("momentum", 0.9);
    return op::add(op::multiply(before, momentum),
                   op::multiply(op::cast(op::flatten(now), before.dtype()), 1 - momentum));
  };
  return {normalized(op::flatten(centre), op::flatten(variance)), running(node.input(3), centre),
          running(node.input(4), variance)};
}

Tensors layer_normalization(const Node& node) {
  const Tensor x = node.input(0);
  const op::LayerNormOptions options{axis_of(node, -1, x.rank()), node.attribute<double>("epsilon", 1e-5)};
  const Tensor y = op::layer_norm(x, node.input(1), node.has_input(2) ? op::Input(node.input(2)) : 0, options);
  if (node.output_count() == 1) return {y};
  // The other outputs are the mean and the inverse of the standard deviation.
  const DType stash = detail::element_type(node.attribute<int64_t>("stash_type", 1));
  const auto [centre, variance] = moments(op::cast(x, stash), axes_between(options.axis, x.rank()));
  return {y, centre, op::divide(1, op::sqrt(op::add(variance, options.epsilon)))};
}

}  // namespace

Operators layer_operators() {
  return {
      {"BatchNormalization", {batch_normalization, {"epsilon", "is_test", "momentum", "spatial", "training_mode"}}},
      {"Gemm", {gemm, {"alpha", "beta", "broadcast", "transA", "transB"}}},
      {"LayerNormalization", {layer_normalization, {"axis", "epsilon", "stash_type"}}},
      {"LogSoftmax", softmax(op::log_softmax)},
      {"MatMul", {[](const Node& node) { return Tensors{op::matmul(node.input(0), node.input(1))}; }}},
      {"Softmax", softmax(op::softmax)},
  };
}

}  // namespace taut::importer
