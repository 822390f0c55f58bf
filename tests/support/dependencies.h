// What some tensors rest on, found without the compiler's own walks so that the reference does not share their faults.
#pragma once

#include <memory>
#include <unordered_map>
#include <vector>

#include "te/tensor/definition.h"

namespace taut::test {

struct Dependencies {
  std::vector<std::shared_ptr<const detail::Definition>> definitions = {};  // Producers first, their own included.
  std::vector<Expr> sizes = {};                                             // Oldest first.
  std::vector<Expr> nodes = {};                                             // Each node of each definition, once.
  // For each definition, the rounds of recurrences with which it changes. The innermost is last.
  std::unordered_map<const detail::Definition*, std::vector<const detail::Definition*>> rounds = {};
};

Dependencies dependencies_of(const std::vector<Tensor>& tensors);

}  // namespace taut::test
