// What an importer needs to know of the graph that it is making. Exported for it, but not part of the API.
#pragma once

#include <taut/tensor.h>

#include <functional>
#include <optional>
#include <unordered_map>
#include <vector>

namespace taut::detail {

// An element that only a run can tell, by its number in row-major order.
struct DataElement {
  Tensor tensor;
  int64_t position;
};
// Gives a constant or a size to stand for each. With none, they stay unknown.
using ReadData = std::function<std::vector<Expr>(const std::vector<DataElement>&)>;

// Works out small tensors from constants and sizes, and remembers them.
class KnownElements {
 public:
  // In row-major order: constants, or expressions of sizes. Throws an Error if they depend on data that is not read.
  [[gnu::visibility("default")]] std::vector<Expr> of(const Tensor& tensor, const ReadData& read_data = {});

 private:
  // The elements of a stage whose sources have all been tried. None if it cannot be folded.
  std::optional<std::vector<Expr>> fold(const Tensor& tensor) const;
  Expr fold_read(const Expr& read) const;
  std::vector<Expr> with_learnt(const std::vector<Expr>& elements) const;

  std::unordered_map<Tensor, std::optional<std::vector<Expr>>> folded_;  // Each stage that has been tried.
  std::unordered_map<Expr, Expr> learnt_;                                // What stands for each read of data.
};

}  // namespace taut::detail
