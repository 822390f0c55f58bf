// Chooses the tile of accumulators that a matrix product, a convolution or the like keeps in registers.
//
//   C(i, j) += A(i, k) * B(k, j)     for k:                        with 6 rows along i and 2 vectors along j
//                                      b0, b1 = B(k, j...)         2 loads from the panel
//                                      for each of 6 rows:         6 broadcasts
//                                        c0, c1 += A(i, k) * b     12 multiply-adds
//
// Each load serves a whole row or column of the tile, so a larger tile needs fewer loads for each product. The cost
// model's instructions decide its size, and its memory the blocks around it.
#pragma once

#include <taut/tensor.h>

#include <optional>
#include <vector>

#include "te/expr/node.h"

namespace taut::detail {

class GraphPlan;
struct StagePlan;

// A shorter axis is not worth vectors.
inline constexpr int64_t least_columns = 4;

// When the panels are copied.
enum class Packing : uint8_t {
  as_needed,
  whole,  // Before all the tiles. In A times its own transpose, the copy serves both reads.
  ahead,  // Once, since they are constant.
};

struct RegisterTile {
  int row_axis = 0;     // Its rows are unrolled.
  int column_axis = 0;  // Its columns are the lanes of its vectors.
  int64_t rows = 0, vectors = 0, lanes = 0;
  std::vector<Expr> panel_reads = {};  // Those of the stage's own reads that vary along the columns: B(k, j).
  // If there is one such read, and the column is one of its indices: which. Its tensor can then be copied into panels.
  std::optional<int> packed_axis = {};
  Packing packing = Packing::as_needed;
  // A tensor that the rows run along, and that axis, if it is copied so that each strip of them is contiguous.
  std::optional<std::pair<Tensor, int>> strips = {};
  int64_t group = 1;   // The steps of the last reduction axis that one dot-product instruction takes.
  int64_t panels = 1;  // Each strip of rows goes across this many, while it is in the nearest cache.
  int64_t depth = 0;   // If not 0, all the tiles take this many steps of that axis before any takes more.

  int64_t columns() const { return vectors * lanes; }
};

// Whether it takes in one product at each step, over ranges that need no data.
bool sums_products(const StagePlan& stage);

// Whether it sums products whose factors two of its axes each reuse.
bool is_contraction(const StagePlan& stage);

// Of a contraction: the axes and the sizes that take the fewest cycles. Nothing if it is faster without a tile.
std::optional<RegisterTile> choose_tile(const GraphPlan& plan, const StagePlan& stage);

}  // namespace taut::detail
