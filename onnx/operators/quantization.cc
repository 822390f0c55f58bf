// The converters that change the type of elements.
#include "onnx/model.h"
#include "onnx/operators.h"

namespace taut::importer {
namespace {

Tensors convert_type(const Node& node) {
  return {op::cast(node.input(0), detail::element_type(node.attribute<int64_t>("to")))};
}

Tensors cast_like(const Node& node) { return {op::cast(node.input(0), node.input(1).dtype())}; }

// The operands of a quantization. With blocks, each element gets a scale and a zero point of its own along one axis.
struct Quantization {
  Quantization(const Node& node, DType type)
      : x(node.input(0)),
        scale(node.input(1)),
        zero(node.has_input(2) ? node.input(2) : op::full({}, 0, type)),
        options{node.attribute<int64_t>("axis", 1)} {
    const auto block = node.attribute<int64_t>("block_size", 0);
    if (block <= 0) return;
    // All three are flattened, since the operators take parameters that run along one axis.
    const int axis = axis_of(node, 1, x.rank());
    for (Tensor* parameter : {&scale, &zero}) {
      const auto of_block = [&](Tuple i) {
        i[axis] = i[axis] / block;
        return (*parameter)(i);
      };
      if (parameter->rank() > 0) *parameter = op::flatten(compute(x.shape(), of_block, "blocks"));
    }
    x = op::flatten(x);
    options.axis = 0;
  }

  Tensor x, scale, zero;
  op::QuantizeOptions options;
};

// Undoes that flattening.
Tensor shaped_like(const Tensor& x, const Tensor& like) {
  return x.rank() == like.rank() ? x : op::reshape(x, like.shape());
}

Tensors quantize_linear(const Node& node) {
  const auto type = node.attribute<int64_t>("output_dtype", 0);
  const Quantization q(node, type == 0 ? DType::u8 : detail::element_type(type));
  return {shaped_like(op::quantize(q.x, q.scale, q.zero, q.zero.dtype(), q.options), node.input(0))};
}

Tensors dequantize_linear(const Node& node) {
  const Quantization q(node, node.input(0).dtype());
  return {shaped_like(op::dequantize(q.x, q.scale, q.zero, q.options), node.input(0))};
}

}  // namespace

Operators quantization_operators() {
  return {
      {"Cast", {convert_type, {"saturate", "to"}}},
      {"CastLike", {cast_like, {"round_mode", "saturate"}}},
      {"DequantizeLinear", {dequantize_linear, {"axis", "block_size"}}},
      {"QuantizeLinear", {quantize_linear, {"axis", "block_size", "output_dtype", "saturate"}}},
  };
}

}  // namespace taut::importer
