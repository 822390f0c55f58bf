// The converters between real numbers and quantized ones. They do not use op::quantize, whose results may not be
// indices, since a model may mean just that.
#include "onnx/operators/quantization.h"

#include <fmt/format.h>

#include "onnx/model.h"
#include "onnx/operators/operand_shapes.h"
#include "te/expr/node.h"

namespace taut::importer {
namespace {

// The scale or the zero point of each element, in a shape that broadcasts to that of x.
Tensor spread_over(const Tensor& x, const Tensor& parameter, const Granularity& granularity, const std::string& what) {
  if (has_one_element(parameter)) return as_scalar(parameter, what);
  const int axis = counted_from_0(granularity.axis, x.rank());
  if (granularity.block_size == 0) return aligned(with_shape(parameter, {x.shape()[axis]}, what), x, axis);
  Tuple shape = x.shape();
  shape[axis] = detail::ceil_div(shape[axis], granularity.block_size);
  const Tensor blocks = with_shape(parameter, shape, what);
  const auto of_block = [&](Tuple i) {
    i[axis] = i[axis] / granularity.block_size;
    return blocks(i);
  };
  return compute(x.shape(), of_block, "blocks");
}

Granularity granularity_of(const Node& node) {
  return {node.attribute<int64_t>("axis", 1), count_attribute(node, "block_size", 0, 0)};
}

// The type of float that an attribute names, or else the scale's own.
DType precision_of(const Node& node, const std::string& attribute, const Tensor& scale) {
  const auto named = node.attribute<int64_t>(attribute, 0);
  if (named == 0) return is_float(scale.dtype()) ? scale.dtype() : DType::f32;
  if (!is_float(detail::element_type(named))) throw Error(fmt::format("its {} is no type of float", attribute));
  return detail::element_type(named);
}

Values quantize_linear(const Node& node) {
  const auto named = node.attribute<int64_t>("output_dtype", 0);
  const Value zero_point = zero_point_input(node, 2, named == 0 ? StorageType{DType::u8} : storage_type(named));
  if (named != 0 && storage_type(named) != storage_type(zero_point)) {
    throw Error("its output_dtype is not the type of its zero point");
  }
  const Tensor scale = numbers_in(stored_input(node, 1));
  return {quantized(node.input(0), to_type(scale, precision_of(node, "precision", scale)), zero_point,
                    granularity_of(node), flag(node, "saturate", true))};
}

Tensors dequantize_linear(const Node& node) {
  const Value codes = stored_input(node, 0);
  const Value zero_point = zero_point_input(node, 2, storage_type(codes));
  const Tensor scale = numbers_in(stored_input(node, 1));
  const Tensor y = dequantized(codes, to_type(scale, DType::f32), zero_point, granularity_of(node));
  return {to_type(y, precision_of(node, "output_dtype", scale))};
}

Tensors dynamic_quantize_linear(const Node& node) {
  const DynamicQuantization result(node.input(0));
  return {result.codes, result.scale, result.zero_point};
}

// The rows are gathered first, so that the table is never held in floats.
Tensors gather_block_quantized(const Node& node) {
  const Value data = stored_input(node, 0);
  const int rank = data.tensor.rank();
  const int axis = counted_from_0(node.attribute<int64_t>("gather_axis", 0), rank);
  const int quantized_axis = counted_from_0(node.attribute<int64_t>("quantize_axis", 1), rank);
  const Tensor indices = op::cast(node.input(1), DType::i64);
  const Tensor scales = with_rank(node.input(2), rank, "its scales");
  if (data.tensor.dtype() != DType::u8) throw Error("its data are neither bytes nor of a narrow type");
  const int64_t bits = data.narrow ? 8 : field_bits(node);
  const int64_t block_size = count_attribute(node, "block_size", 128, 0);
  const Value zeros = node.has_input(3) ? stored_input(node, 3) : Value();
  if (zeros.tensor.defined()) with_rank(zeros.tensor, rank, "its zero points");
  const auto code_at = [&](const Value& table, const Tuple& i) {
    return cast(DType::f32, table.narrow ? decoded(*table.narrow, table.tensor(i)) : field_at(table.tensor, i, bits));
  };

  Tuple shape = data.tensor.shape();
  shape.back() = shape.back() * (8 / bits);
  const Expr rows = shape[axis];
  shape.insert(shape.erase(shape.begin() + axis), indices.shape().begin(), indices.shape().end());
  return {compute(shape, [&](Tuple i) {
    const auto first = i.begin() + axis;
    const Expr row = indices(Tuple(first, first + indices.rank()));
    i.insert(i.erase(first, first + indices.rank()), select(row < 0, row + rows, row));
    Tuple block = i;
    if (block_size > 0) block[quantized_axis] = i[quantized_axis] / block_size;
    for (int d = 0; d < rank; ++d) {
      if (scales.shape()[d].as_int() == 1) block[d] = 0;
    }
    const Expr zero = zeros.tensor.defined() ? code_at(zeros, block) : Expr(data.narrow ? 0 : 1 << (bits - 1));
    const Expr value = (code_at(data, i) - zero) * cast(DType::f32, scales(block));
    return cast(scales.dtype(), select(row >= -rows && row < rows, value, 0));
  })};
}

}  // namespace

Value zero_point_input(const Node& node, int k, StorageType type) {
  return node.has_input(k) ? stored_input(node, k) : Value(op::full({}, 0, type.dtype), type.narrow);
}

Value quantized(const Tensor& x, const Tensor& scale, const Value& zero_point, const Granularity& granularity,
                bool saturates) {
  const StorageType type = storage_type(zero_point);
  if (!is_float(scale.dtype())) throw Error("its scale is not a float");
  if (!type.narrow && !type.holds_integers()) throw Error("its zero point is of no quantized type");
  const auto element = [&](const Tuple& e) {
    const Expr quotient = cast(DType::f32, cast(scale.dtype(), e[0]) / e[1]);
    const Expr zero = cast(DType::f32, e[2]);
    // Adding no zero point keeps the sign of -0 in a float of 8 bits, as the specification's tables have it.
    if (!type.holds_integers()) {
      return encoded(*type.narrow, select(zero == 0 && type.bits() == 8, quotient, quotient + zero), {saturates});
    }
    const Expr level = round(quotient) + zero;
    if (!type.narrow) return cast(type.dtype, level);
    const int least = type.narrow->kind == detail::NarrowKind::signed_integer ? -(1 << (type.bits() - 1)) : 0;
    return encoded(*type.narrow, clamp(level, least, least + (1 << type.bits()) - 1));
  };
  const Tensor scales = spread_over(x, scale, granularity, "its scale");
  const Tensor zeros = spread_over(x, numbers_in(zero_point), granularity, "its zero point");
  return {op::elementwise("quantize_linear", {x, scales, zeros}, element), type.narrow};
}

Tensor dequantized(const Value& codes, const Tensor& scale, const Value& zero_point, const Granularity& granularity) {
  if (storage_type(codes) != storage_type(zero_point)) throw Error("a zero point is not of its tensor's type");
  if (!codes.narrow && !is_integer(codes.tensor.dtype())) throw Error("its input is of no quantized type");
  const Tensor scales = spread_over(codes.tensor, scale, granularity, "its scale");
  const Tensor zeros = spread_over(codes.tensor, numbers_in(zero_point), granularity, "its zero point");
  return op::elementwise("dequantize_linear", {numbers_in(codes), scales, zeros}, [&](const Tuple& e) {
    return cast(scale.dtype(), (cast(DType::f32, e[0]) - cast(DType::f32, e[2])) * cast(DType::f32, e[1]));
  });
}

DynamicQuantization::DynamicQuantization(const Tensor& x) {
  if (x.dtype() != DType::f32) throw Error("only floats of 32 bits can be quantized dynamically");
  const Tensor low = op::minimum(op::reduce_min(x), 0);
  const Tensor high = op::maximum(op::reduce_max(x), 0);
  scale = compute({}, [&] { return select(high() == low(), 1, (high() - low()) / 255); }, "scale");
  zero_point = quantized(op::negative(low), scale, op::full({}, 0, DType::u8)).tensor;
  codes = quantized(x, scale, zero_point).tensor;
}

Expr field_at(const Tensor& bytes, Tuple index, int64_t bits) {
  const Expr position = index.back();
  index.back() = position / (8 / bits);
  return (bytes(index) >> cast(DType::u8, position % (8 / bits) * bits)) & ((1 << bits) - 1);
}

int64_t field_bits(const Node& node) {
  const auto bits = node.attribute<int64_t>("bits", 4);
  if (bits == 2 || bits == 4 || bits == 8) return bits;
  throw Error(fmt::format("its codes have {} bits, and must have 2, 4 or 8", bits));
}

Operators quantization_operators() {
  return {
      {"DequantizeLinear", {dequantize_linear, {"axis", "block_size", "output_dtype"}}},
      {"DynamicQuantizeLinear", {dynamic_quantize_linear}},
      {"QuantizeLinear", {quantize_linear, {"axis", "block_size", "output_dtype", "precision", "saturate"}}},
      {"com.microsoft.DequantizeLinear", {dequantize_linear, {"axis"}}},
      {"com.microsoft.GatherBlockQuantized",
       {gather_block_quantized, {"bits", "block_size", "gather_axis", "quantize_axis"}}},
      {"com.microsoft.QuantizeLinear", {quantize_linear, {"axis"}}},
  };
}

}  // namespace taut::importer
