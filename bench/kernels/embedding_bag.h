// For each bag of indices, the sum of those rows of a table. Every index is checked.
#pragma once

#include <taut/taut.h>

namespace taut::kernels {

struct EmbeddingBag {
  explicit EmbeddingBag(int64_t rows = 100000, int64_t width = 64, int64_t bags = 4096, int64_t bag_size = 20)
      : table(placeholder({rows, width}, DType::f32, "table")),
        indices(placeholder({bags, bag_size}, DType::i64, "indices")) {
    const Axis k = reduce_axis(bag_size, "k");
    sums = compute({bags, width}, [&](Expr bag, Expr j) { return sum(table(indices(bag, k), j), {k}); }, "sums");
  }

  std::vector<Tensor> arguments() const { return {table, indices, sums}; }

  // The lanes run along a row, so each index is loaded and checked once, as a scalar. The rows of the next bag are
  // on their way meanwhile.
  Schedule schedule(const Target& target) const {
    Schedule s({sums});
    const auto [block, lane] = s[sums].split(sums.axis(1), 4 * target.lanes(DType::f32));
    s[sums].reorder({block, sums.reduce_axis(0), lane}).parallel(sums.axis(0)).vectorize(lane);
    s[sums].prefetch(table, sums.axis(0), 1);
    return s;
  }

  Tensor table, indices, sums;
};

}  // namespace taut::kernels
