// Conversions among all of ONNX's types of number, the narrow ones too.
#pragma once

#include "onnx/operators.h"

namespace taut::importer {

struct StorageType {
  DType dtype;
  const detail::NarrowType* narrow = nullptr;

  bool operator==(const StorageType&) const = default;
  bool holds_integers() const { return narrow ? narrow->is_integer() : is_integer(dtype); }
  int bits() const { return narrow ? narrow->bits : 8 * byte_size(dtype); }
};

StorageType storage_type(int64_t onnx_type);
inline StorageType storage_type(const Value& value) { return {value.tensor.dtype(), value.narrow}; }

// Input k, which is a tensor of any type.
Value stored_input(const Node& node, int k);
// The numbers that a value stands for, in a type that Taut computes in.
Tensor numbers_in(const Value& value);
Value stored_as(const Tensor& numbers, StorageType type, const detail::NarrowRounding& rounding = {});

}  // namespace taut::importer
