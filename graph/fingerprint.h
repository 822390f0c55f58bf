// What tells one graph from any other, in any process.
#pragma once

#include <taut/tensor.h>

#include <optional>
#include <string>
#include <vector>

namespace taut::detail {

struct Fingerprint {
  std::string hash;              // Of all the definitions, with their names, their places and their constants' values.
  std::vector<Array> constants;  // Equal graphs list theirs in the same order.
};

// None if the graph has an extern stage, whose function no hash could tell from another.
std::optional<Fingerprint> fingerprint_of(const std::vector<Tensor>& tensors);

}  // namespace taut::detail
