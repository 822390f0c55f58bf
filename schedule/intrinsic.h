// What an Intrinsic holds.
#pragma once

#include <taut/accelerator.h>

#include <optional>
#include <string_view>
#include <vector>

namespace taut::detail {

struct IntrinsicData {
  Tensor definition;  // A map or a reduction of one value, with constant extents, that reads just `inputs`.
  std::vector<Tensor> inputs;
  IntrinsicFunction function;
  IntrinsicOptions options;
  bool is_tensor_core = false;  // It is an instruction of a GPU, and has no function.
};

// Taut's own intrinsics are known by name, so that a trace needs no code for them.
std::optional<DType> factors_of_tensor_core(std::string_view name);

}  // namespace taut::detail
