// The converters that change the type of elements.
#include "onnx/operators/casts.h"

#include <fmt/format.h>

#include "onnx/model.h"

namespace taut::importer {
namespace {

Values cast_input(const Node& node, StorageType type) {
  using enum detail::NarrowRounding::Direction;
  const auto direction =
      choice<detail::NarrowRounding::Direction>(node, "round_mode", {{"up", up}, {"down", down}, {"nearest", nearest}});
  return {stored_as(numbers_in(stored_input(node, 0)), type, {flag(node, "saturate", true), direction})};
}

// Before opset 6 the type is given by its name.
StorageType target_of_cast(const Node& node) {
  if (node.opset() >= 6) return storage_type(node.attribute<int64_t>("to"));
  using enum DType;
  return {choice<DType>(node, "to",
                        {{"FLOAT", f32},
                         {"FLOAT16", f16},
                         {"DOUBLE", f64},
                         {"BOOL", boolean},
                         {"INT8", i8},
                         {"INT16", i16},
                         {"INT32", i32},
                         {"INT64", i64},
                         {"UINT8", u8},
                         {"UINT16", u16},
                         {"UINT32", u32},
                         {"UINT64", u64}})};
}

Values cast_to(const Node& node) { return cast_input(node, target_of_cast(node)); }
Values cast_like(const Node& node) { return cast_input(node, storage_type(stored_input(node, 1))); }

Values reinterpret_bits(const Node& node) {
  const Value x = stored_input(node, 0);
  const StorageType from = storage_type(x);
  const StorageType to = storage_type(node.attribute<int64_t>("to"));
  if (from.bits() != to.bits()) {
    throw Error(fmt::format("it cannot take {} bits for {}", from.bits(), to.bits()));
  }
  // A boolean is 0 or 1, whatever else its byte held.
  const bool has_boolean = from.dtype == DType::boolean || to.dtype == DType::boolean;
  const auto element = [&](const Tuple& e) { return has_boolean ? cast(to.dtype, e[0]) : bitcast(to.dtype, e[0]); };
  return {Value(op::elementwise("bitcast", {x.tensor}, element), to.narrow)};
}

}  // namespace

StorageType storage_type(int64_t onnx_type) { return {detail::stored_type(onnx_type), detail::narrow_type(onnx_type)}; }

Value stored_input(const Node& node, int k) {
  const Value value = value_of(node, k);
  return value.tensor.defined() ? value : node.input(k);  // That refuses it.
}

Tensor numbers_in(const Value& value) {
  if (!value.narrow) return value.tensor;
  return op::elementwise("decode", {value.tensor}, [&](const Tuple& e) { return decoded(*value.narrow, e[0]); });
}

Value stored_as(const Tensor& numbers, StorageType type, const detail::NarrowRounding& rounding) {
  if (!type.narrow) return op::cast(numbers, type.dtype);
  const auto element = [&](const Tuple& e) { return encoded(*type.narrow, e[0], rounding); };
  return {op::elementwise("encode", {numbers}, element), type.narrow};
}

Operators cast_operators() {
  return {
      {"BitCast", {reinterpret_bits, {"to"}}},
      {"Cast", {cast_to, {"round_mode", "saturate", "to"}}},
      {"CastLike", {cast_like, {"round_mode", "saturate"}}},
  };
}

}  // namespace taut::importer
