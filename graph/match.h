// What the passes need to know of a match.
#pragma once

#include <taut/pattern.h>

#include <unordered_map>
#include <unordered_set>
#include <vector>

namespace taut::detail {

struct MatchData {
  Tensor root;
  std::unordered_map<pattern::Pattern, Tensor> bound;
  std::unordered_set<Tensor> inside;  // The root, and the results of the other operators that the pattern names.
  std::vector<Tensor> inputs;
};

// Whether the extents are equal whatever the sizes are. A null one in `wanted` stands for any.
bool has_extents(const Tensor& tensor, const std::vector<Expr>& wanted);

}  // namespace taut::detail
