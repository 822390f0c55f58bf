// What an Intrinsic holds.
#pragma once

#include <taut/accelerator.h>

#include <vector>

namespace taut::detail {

struct IntrinsicData {
  Tensor definition;  // A map or a reduction of one value, with constant extents, that reads just `inputs`.
  std::vector<Tensor> inputs;
  IntrinsicFunction function;
  IntrinsicOptions options;
};

}  // namespace taut::detail
