// What flows between the nodes of a model.
#pragma once

#include <taut/tensor.h>

#include <optional>
#include <vector>

#include "onnx/narrow_types.h"

namespace taut::detail {

// A tensor or a sequence. An optional is the value that it holds, and an empty one is neither.
struct OnnxValue {
  OnnxValue() = default;
  OnnxValue(Tensor tensor, const NarrowType* narrow = nullptr) : tensor(std::move(tensor)), narrow(narrow) {}
  static OnnxValue of_sequence(std::vector<Tensor> elements) {
    OnnxValue value;
    value.sequence = std::move(elements);
    return value;
  }

  static OnnxValue empty_optional() {
    OnnxValue value;
    value.is_empty_optional = true;
    return value;
  }

  // Its tensor, or those of its sequence.
  std::vector<Tensor> tensors() const {
    return tensor.defined() ? std::vector{tensor} : sequence.value_or(std::vector<Tensor>());
  }
  bool is_nothing() const { return !tensor.defined() && !sequence; }

  Tensor tensor;
  const NarrowType* narrow = nullptr;  // If it is set, each element is a u8 that holds the bits of this type.
  std::optional<std::vector<Tensor>> sequence;
  bool is_empty_optional = false;  // And not just an output that a converter leaves out.
};

struct OnnxValues : std::vector<OnnxValue> {
  using vector::vector;
  OnnxValues(const std::vector<Tensor>& tensors) : vector(tensors.begin(), tensors.end()) {}
};

}  // namespace taut::detail
