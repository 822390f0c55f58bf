// What an importer needs to know of the graph that it is making. Exported for it, but not part of the API.
#pragma once

#include <taut/tensor.h>

#include <optional>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

namespace taut::detail {

// Works out small tensors from constants and sizes, and remembers them.
class KnownElements {
 public:
  // In row-major order: constants, or expressions of sizes. Throws an Error if they depend on anything else.
  [[gnu::visibility("default")]] std::vector<Expr> of(const Tensor& tensor);

 private:
  // The elements of a stage whose sources have all been tried. None if it cannot be folded.
  std::optional<std::vector<Expr>> fold(const Tensor& tensor) const;
  Expr fold_read(const Expr& read) const;

  std::unordered_map<Tensor, std::optional<std::vector<Expr>>> folded_;  // Each stage that has been tried.
};

// A tensor's shape where these sizes have these values. Of two values for one size the first counts.
[[gnu::visibility("default")]] std::vector<int64_t> shape_at(const Tensor& tensor,
                                                             const std::vector<std::pair<Expr, int64_t>>& sizes);

}  // namespace taut::detail
