// The converters for layers that take quantized tensors. A product is exact: its factors less their zero points are
// i16, and its sums i32. Any other layer is the ordinary one, between a dequantization and a quantization.
#include "onnx/operators/quantized_layers.h"

#include <taut/ops_integer.h>

#include <algorithm>

#include "onnx/node.h"
#include "onnx/operators/operand_shapes.h"
#include "onnx/operators/quantization.h"
#include "onnx/operators/windows.h"

namespace taut::importer {
namespace {

// A quantized tensor, whose parameters are given shapes that broadcast to its own.
struct QuantizedFactor {
  // Parameters that are vectors run along `axis`.
  QuantizedFactor(const Value& stored, const Tensor& scales, const Value& zero_point, int axis)
      : codes(numbers_in(stored)) {
    if (storage_type(stored) != storage_type(zero_point)) throw Error("a zero point is not of its tensor's type");
    if (storage_type(stored).bits() != 8) throw Error("a quantized factor must have 8 bits");
    const auto fitted = [&](const Tensor& parameter, const std::string& what) {
      if (has_one_element(parameter)) return as_scalar(parameter, what);
      const int d = counted_from_0(axis, codes.rank());
      return parameter.rank() == 1 ? aligned(with_shape(parameter, {codes.shape()[d]}, what), codes, d) : parameter;
    };
    scale = fitted(to_type(scales, DType::f32), "a scale");
    zero = fitted(numbers_in(zero_point), "a zero point");
  }

  Tensor centred() const {
    const DType type = is_float(codes.dtype()) ? DType::f32 : DType::i16;
    const auto difference = [&](const Tuple& e) { return cast(type, e[0]) - cast(type, e[1]); };
    return op::elementwise("centre", {codes, op::broadcast_to(zero, codes.shape())}, difference);
  }

  Tensor codes, scale, zero;
};

constexpr int no_scale = -1;
constexpr int by_row = -2, by_column = -1;

QuantizedFactor factor_of(const Node& node, const FactorInputs& inputs, int axis) {
  const Value codes = stored_input(node, inputs.codes);
  const Tensor scale = inputs.scale == no_scale ? op::full({}, 1, DType::f32) : node.input(inputs.scale);
  return {codes, scale, zero_point_input(node, inputs.zero_point, storage_type(codes)), axis};
}

// In i32, or in f32 if a factor is a float of 8 bits.
Tensor sums_of(const QuantizedFactor& a, const QuantizedFactor& b) {
  if (is_integer(a.codes.dtype()) && is_integer(b.codes.dtype())) return op::widening_matmul(a.centred(), b.centred());
  return op::matmul(to_type(a.centred(), DType::f32), to_type(b.centred(), DType::f32));
}

// What one unit of those sums stands for. A product with a vector lacks an axis.
Tensor unit_of(const QuantizedFactor& a, const QuantizedFactor& b) {
  const Tensor unit = op::multiply(a.scale, b.scale);
  if (b.codes.rank() == 1 && unit.rank() >= 1) return op::squeeze(unit, {-1});
  return a.codes.rank() == 1 && unit.rank() >= 2 ? op::squeeze(unit, {-2}) : unit;
}

Tensor scaled_sums(const Tensor& sums, const Tensor& unit) {
  return op::multiply(to_type(sums, DType::f32), op::broadcast_to(unit, sums.shape()));
}

// Sums in the quantization that inputs k and k + 1 give. Its scale joins theirs, which saves a division for each.
Values requantized(const Node& node, const Tensor& sums, const Tensor& unit, int k) {
  const Tensor scale = as_scalar(to_type(node.input(k), DType::f32), "the scale of its result");
  const Tensor levels = scaled_sums(sums, op::divide(unit, scale));
  return {quantized(levels, op::full({}, 1, DType::f32), stored_input(node, k + 1))};
}

Tensor plus_bias(const Node& node, const Tensor& y, int k) {
  return node.has_input(k) ? op::add(y, op::broadcast_to(to_type(node.input(k), y.dtype()), y.shape())) : y;
}

Tensors matmul_integer(const Node& node) {
  return {op::widening_matmul(factor_of(node, {0, no_scale, 2}, by_row).centred(),
                              factor_of(node, {1, no_scale, 3}, by_column).centred())};
}

Values qlinear_matmul(const Node& node) {
  const QuantizedFactor a = factor_of(node, {0, 1, 2}, by_row), b = factor_of(node, {3, 4, 5}, by_column);
  return requantized(node, sums_of(a, b), unit_of(a, b), 6);
}

Tensors matmul_integer_to_float(const Node& node) {
  const Tensor y = plus_bias(node, product_of_quantized(node, {0, 2, 4}, {1, 3, 5}), 6);
  return {to_type(y, node.input(2).dtype())};
}

Tensors dynamic_quantize_matmul(const Node& node) {
  const DynamicQuantization x(node.input(0));
  const QuantizedFactor a(x.codes, x.scale, x.zero_point, by_row), b = factor_of(node, {1, 2, 3}, by_column);
  return {plus_bias(node, scaled_sums(sums_of(a, b), unit_of(a, b)), 4)};
}

Values quantized_gemm(const Node& node) {
  const auto matrix = [&](int k, const std::string& transposed, int axis) -> QuantizedFactor {
    const Tensor codes = with_rank(node.input(k), 2, "a factor");
    return {flag(node, transposed) ? op::transpose(codes) : codes, node.input(k + 1), node.input(k + 2), axis};
  };
  const QuantizedFactor a = matrix(0, "transA", by_row), b = matrix(3, "transB", by_column);
  const Tensor sums = plus_bias(node, sums_of(a, b), 6);
  const Tensor unit = op::multiply(unit_of(a, b), node.attribute<double>("alpha", 1));
  return node.has_input(7) ? requantized(node, sums, unit, 7) : Values{scaled_sums(sums, unit)};
}

// The padding stands for 0, which it is once the zero point is taken away.
Tensor convolved(const Node& node, const QuantizedFactor& x, const QuantizedFactor& weights) {
  return op::widening_conv(x.centred(), weights.centred(), conv_options(node, weights.codes));
}

Tensors conv_integer(const Node& node) {
  return {convolved(node, factor_of(node, {0, no_scale, 2}, 1), factor_of(node, {1, no_scale, 3}, 0))};
}

Values qlinear_conv(const Node& node) {
  const QuantizedFactor x = factor_of(node, {0, 1, 2}, 1), weights = factor_of(node, {3, 4, 5}, 0);
  Tensor sums = convolved(node, x, weights);
  if (node.has_input(8)) {
    sums = op::add(sums, aligned(with_shape(node.input(8), {sums.shape()[1]}, "its bias"), sums, 1));
  }
  const Tensor unit =
      op::multiply(as_scalar(x.scale, "its input's scale"), aligned(op::flatten(weights.scale), sums, 1));
  return requantized(node, sums, unit, 6);
}

// What inputs k, k + 1 and k + 2 stand for.
Tensor real_input(const Node& node, int k) {
  const Tensor codes = node.input(k);
  return dequantized(codes, node.input(k + 1), zero_point_input(node, k + 2, {codes.dtype()}));
}

// A layer on real numbers, whose result is quantized by inputs k and k + 1 to the type of input `like`.
Operator on_reals(const std::function<Tensor(const Node&)>& layer, int k, std::vector<std::string> attributes = {},
                  int like = 0) {
  const auto convert = [=](const Node& node) {
    const Value zero_point = zero_point_input(node, k + 1, {node.input(like).dtype()});
    return Values{quantized(layer(node), node.input(k), zero_point)};
  };
  return {convert, std::move(attributes)};
}

// What a standard operator makes of the node, with these in place of its first inputs.
Values as_standard(const std::string& name, const Node& node, const Tensors& inputs) {
  std::ranges::copy(inputs, node->inputs.begin());
  return standard_operators().at(name).convert(node);
}

// Its states stay floats, where ONNX Runtime rounds them to bytes in each step. Its weights are transposed.
Values lstm_with_quantized_weights(const Node& node) {
  const auto weights = [&](int k, int scale) {
    const Tensor codes = with_rank(node.input(k), 3, "a matrix of weights");
    const auto by_direction = [&](const Tensor& t) { return op::reshape(t, {codes.shape()[0], 1, -1}); };
    const QuantizedFactor factor(codes, by_direction(node.input(scale)), by_direction(node.input(scale + 1)),
                                 by_column);
    return op::transpose(scaled_sums(factor.centred(), factor.scale), {0, 2, 1});
  };
  return as_standard("LSTM", node, {node.input(0), weights(1, 8), weights(2, 10)});
}

Operator on_one_real(const std::string& name, std::vector<std::string> attributes = {}) {
  const auto layer = [=](const Node& node) {
    const Tensor x = real_input(node, 0);
    if (!flag(node, "channels_last") || x.rank() < 3) return as_standard(name, node, {x})[0].tensor;
    Integers there = axes_between(0, x.rank()), back = there;
    std::rotate(there.begin() + 1, there.end() - 1, there.end());
    std::rotate(back.begin() + 1, back.begin() + 2, back.end());
    return op::transpose(as_standard(name, node, {op::transpose(x, there)})[0].tensor, back);
  };
  return on_reals(layer, 3, std::move(attributes));
}

Tensor real_sum(const Node& node) { return op::add(real_input(node, 0), real_input(node, 3)); }
Tensor real_product(const Node& node) { return op::multiply(real_input(node, 0), real_input(node, 3)); }
Tensor real_choice(const Node& node) { return op::where(node.input(0), real_input(node, 1), real_input(node, 4)); }

Tensor real_concat(const Node& node) {
  Tensors parts;
  for (int k = 2; k < node.input_count(); k += 3) parts.push_back(real_input(node, k));
  return op::concat(parts, node.attribute<int64_t>("axis"));
}

// Before opset 13 it works on all the axes from `axis` on.
Tensor real_softmax(const Node& node) {
  const Tensor x = real_input(node, 0);
  const int axis = axis_of(node, -1, x.rank());
  if (node.attribute<int64_t>("opset") >= 13) return op::softmax(x, axis);
  return op::reshape(op::softmax(op::batch_flatten(x, axis)), x.shape());
}

}  // namespace

Tensor product_of_quantized(const Node& node, const FactorInputs& a, const FactorInputs& b) {
  const QuantizedFactor left = factor_of(node, a, by_row), right = factor_of(node, b, by_column);
  return scaled_sums(sums_of(left, right), unit_of(left, right));
}

Operators quantized_layer_operators() {
  return {
      {"ConvInteger", {conv_integer, conv_attributes()}},
      {"MatMulInteger", {matmul_integer}},
      {"QLinearConv", {qlinear_conv, conv_attributes()}},
      {"QLinearMatMul", {qlinear_matmul}},
      {"com.microsoft.DynamicQuantizeLSTM",
       {lstm_with_quantized_weights,
        {"activation_alpha", "activation_beta", "activations", "clip", "direction", "hidden_size", "input_forget"}}},
      {"com.microsoft.DynamicQuantizeMatMul", {dynamic_quantize_matmul}},
      {"com.microsoft.MatMulIntegerToFloat", {matmul_integer_to_float}},
      {"com.microsoft.QGemm", {quantized_gemm, {"alpha", "transA", "transB"}}},
      {"com.microsoft.QLinearAdd", on_reals(real_sum, 6)},
      {"com.microsoft.QLinearAveragePool",
       on_one_real("AveragePool",
                   {"auto_pad", "ceil_mode", "channels_last", "count_include_pad", "kernel_shape", "pads", "strides"})},
      {"com.microsoft.QLinearConcat", on_reals(real_concat, 0, {"axis"}, 2)},
      {"com.microsoft.QLinearGlobalAveragePool", on_one_real("GlobalAveragePool", {"channels_last"})},
      {"com.microsoft.QLinearLeakyRelu", on_one_real("LeakyRelu", {"alpha"})},
      {"com.microsoft.QLinearMul", on_reals(real_product, 6)},
      {"com.microsoft.QLinearSigmoid", on_one_real("Sigmoid")},
      {"com.microsoft.QLinearSoftmax", on_reals(real_softmax, 3, {"axis", "opset"})},
      {"com.microsoft.QLinearWhere", on_reals(real_choice, 7, {}, 1)},
  };
}

}  // namespace taut::importer
