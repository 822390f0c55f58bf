// Chooses the tile of accumulators that a matrix product, a convolution or the like keeps in registers.
//
//   C(i, j) += A(i, k) * B(k, j)     for k:                        with 6 rows along i and 2 vectors along j
//                                      b0, b1 = B(k, j...)         2 loads from the panel
//                                      for each of 6 rows:         6 broadcasts
//                                        c0, c1 += A(i, k) * b     12 multiply-adds
//
// Each load serves a whole row or column of the tile, so a larger tile needs fewer loads for each product.
#pragma once

#include <taut/target.h>

#include <optional>
#include <vector>

#include "te/expr/node.h"

namespace taut::detail {

class GraphPlan;
struct StagePlan;

// A shorter axis is not worth vectors.
inline constexpr int64_t least_columns = 4;

struct RegisterTile {
  int row_axis = 0;     // Its rows are unrolled.
  int column_axis = 0;  // Its columns are the lanes of its vectors.
  int64_t rows = 0, vectors = 0, lanes = 0;
  std::vector<Expr> panel_reads = {};  // Those of the stage's own reads that vary along the columns: B(k, j).
  // If there is one such read, and the column is one of its indices: which. Its tensor can then be copied into panels.
  std::optional<int> packed_axis = {};
  bool packs_ahead = false;  // That tensor is constant.
  int64_t group = 1;         // The steps of the last reduction axis that one dot-product instruction takes.

  int64_t columns() const { return vectors * lanes; }
};

// Whether it takes in one product at each step, over ranges that are known ahead.
bool sums_products(const StagePlan& stage);

// Whether the columns of the tile are neither neighbours in memory nor can be made so.
bool gathers_panels(const StagePlan& stage, const RegisterTile& tile);

// Whether it sums products whose factors two of its axes each reuse.
bool is_contraction(const StagePlan& stage);

// Of a contraction: the axes and the size that take the fewest cycles for each result.
RegisterTile choose_tile(const GraphPlan& plan, const StagePlan& stage, const Target& target);

}  // namespace taut::detail
