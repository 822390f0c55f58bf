#include "autoschedule/register_tile.h"

#include <cmath>

#include "autoschedule/estimates.h"
#include "autoschedule/plan.h"

namespace taut::detail {
namespace {

constexpr int64_t most_vectors = 4;
constexpr int64_t most_rows = 8;  // Each needs a general register for its address.

// The model of a core, in cycles. For the 6 x 2 tile of AVX2, one step has 12 multiply-adds, which take 6 cycles. That
// hides the 4 of their latency and the 4 of loading the panel. A 3 x 1 tile would wait 4 cycles for 3 of them.
constexpr double multiply_adds_per_cycle = 2;
constexpr double multiply_add_latency = 4;
constexpr double panel_load_cycles = 2;  // A panel comes from the second-level cache.
constexpr double cycles_to_issue_a_load = 1.0 / 8;
constexpr double cycles_to_copy = 4, cycles_to_transpose = 12;  // For a vector.

// The pairs of a row axis and a column axis such that each is read along, and no read has both: (i, j) and (j, i) for
// A(i, k) * B(k, j). A batch axis is in both reads, so it is in no pair. Later axes come first, and so win a tie.
std::vector<std::pair<int, int>> axes_with_reuse(const StagePlan& stage) {
  if (!stage.is_free || !sums_products(stage)) return {};
  const std::vector<Axis>& axes = stage.formula.axes;
  const std::vector<Expr> reads = find_all(stage.formula.expressions(), Op::read);
  const auto is_read_along = [&](int d, int64_t least_extent) {
    return estimate(stage.tensor.shape()[d]) >= least_extent && any_uses(reads, axes[d]);
  };
  std::vector<std::pair<int, int>> pairs;
  for (int column = stage.tensor.rank() - 1; column >= 0; --column) {
    for (int row = stage.tensor.rank() - 1; row >= 0; --row) {
      const auto has_both = [&](const Expr& read) { return uses(read, axes[row]) && uses(read, axes[column]); };
      if (is_read_along(row, 2) && is_read_along(column, least_columns) && std::ranges::none_of(reads, has_both)) {
        pairs.emplace_back(row, column);
      }
    }
  }
  return pairs;
}

// 1 for B(k, j). Nothing for B(k, j + r), which no copy in panels would keep aligned, or for B(X(k), j).
std::optional<int> packable_axis(const std::vector<Expr>& panel_reads, const Axis& column) {
  if (panel_reads.size() != 1) return {};
  const std::vector<Expr> indices = indices_of(panel_reads[0]);
  const auto moves = [&](const Expr& index) { return uses(index, column); };
  const auto has_data = [](const Expr& index) { return index->has_data; };
  if (std::ranges::count_if(indices, moves) != 1 || std::ranges::any_of(indices, has_data)) return {};
  const auto moving = std::ranges::find_if(indices, moves);
  return moving->same_as(column) ? std::optional<int>(moving - indices.begin()) : std::nullopt;
}

// 4 for bytes and 2 for 16-bit integers, if the target has their dot products and the panel can be packed for them.
int64_t group_of(const StagePlan& stage, const RegisterTile& tile, const Instructions& has) {
  const Expr& product = stage.formula.values()[0];
  if (product->type != DType::i32 || !tile.packs_ahead || stage.formula.ranges().empty()) return 1;
  int64_t widest = 0;
  for (const Expr& factor : product->operands) {
    if (factor->op != Op::cast || factor->operands[0]->op != Op::read || !is_integer(factor->operands[0]->type)) {
      return 1;
    }
    widest = std::max<int64_t>(widest, byte_size(factor->operands[0]->type));
  }
  const int64_t group = widest == 1 && has.dot_8bit ? 4 : (widest <= 2 && has.dot_16bit ? 2 : 1);
  const ReduceRange& last = stage.formula.ranges().back();
  const bool has_whole_groups = last.begin.as_int() == 0 && last.end.as_int().value_or(1) % group == 0;
  return has_whole_groups && contains(indices_of(tile.panel_reads[0]), Expr(last.axis)) ? group : 1;
}

// A tile along these axes, which has no size yet.
RegisterTile tile_along(const GraphPlan& plan, const StagePlan& stage, int row_axis, int column_axis,
                        const Target& target) {
  const Axis& column = stage.formula.axes[column_axis];
  RegisterTile tile{.row_axis = row_axis, .column_axis = column_axis};
  tile.lanes = target.lanes(stage.formula.values()[0]->type);
  tile.panel_reads = find_all(stage.formula.expressions(), Op::read);
  std::erase_if(tile.panel_reads, [&](const Expr& read) { return !uses(read, column); });
  tile.packed_axis = packable_axis(tile.panel_reads, column);
  tile.packs_ahead = tile.packed_axis && plan.of(tensor_of(tile.panel_reads[0])).is_constant;
  tile.group = group_of(stage, tile, target.instructions);
  return tile;
}

// The other registers hold one step of the panel, and one element of a row: 16 registers take 6 rows of 2 vectors.
// A dot product that does not add takes one more.
int64_t rows_that_fit(const RegisterTile& tile, const Target& target) {
  const int64_t spare = tile.group > 1 && !target.instructions.dot_8bit ? 2 : 1;
  return std::min((target.vector_registers - tile.vectors - spare) / tile.vectors, most_rows);
}

// The time of one step of the reduction, for one tile.
double cycles_per_step(const StagePlan& stage, const RegisterTile& tile, bool is_gathered) {
  const auto rows = static_cast<double>(tile.rows);
  const auto vectors = static_cast<double>(tile.vectors);
  const auto lanes = static_cast<double>(tile.lanes);

  // The slowest of three things sets the pace. A panel that is not contiguous is gathered lane by lane.
  const double multiplying = rows * vectors / multiply_adds_per_cycle;
  const double waiting_for_last_step = multiply_add_latency;
  const double loading_panel = vectors * (is_gathered ? lanes : panel_load_cycles);
  const double pace = std::max({multiplying, waiting_for_last_step, loading_panel});

  // Of two tiles that both keep the multipliers busy, the one with fewer loads is a little faster.
  const double step = pace + ((rows + vectors) * cycles_to_issue_a_load);
  if (tile.column_axis == last_long_axis(stage.tensor)) return step;

  // The columns are not contiguous in the result, so each is stored alone. All the steps share that cost.
  const double steps = std::max(stage.iterations(stage.tensor.rank()), 1.0);
  return step + (rows * vectors * lanes / steps);
}

// The tiles along an axis, for each of its elements. A last tile that is part empty costs as much as a full one, so
// 49 rows in tiles of 8 take 7 / 49, and not 1 / 8.
double tiles_per_element(const StagePlan& stage, int axis, int64_t length) {
  const auto extent = static_cast<double>(estimate(stage.tensor.shape()[axis]));
  return std::ceil(extent / static_cast<double>(length)) / extent;
}

// A panel that is not constant is copied in each call, and all its rows share that cost.
double packing_per_product(const StagePlan& stage, const RegisterTile& tile) {
  if (!tile.packed_axis || tile.packs_ahead) return 0;
  const bool is_dense = is_dense_along(stage.reads, stage.formula.axes[tile.column_axis]);
  const double reuse = stage.iterations() / std::max(estimated_elements(tensor_of(tile.panel_reads[0])), 1.0);
  return (is_dense ? cycles_to_copy : cycles_to_transpose) / static_cast<double>(tile.lanes) / std::max(reuse, 1.0);
}

double cycles_per_product(const StagePlan& stage, const RegisterTile& tile, bool is_gathered) {
  return cycles_per_step(stage, tile, is_gathered) * tiles_per_element(stage, tile.row_axis, tile.rows) *
         tiles_per_element(stage, tile.column_axis, tile.columns());
}

}  // namespace

bool sums_products(const StagePlan& stage) {
  const std::vector<Expr>& values = stage.formula.values();
  return stage.reduces() && values.size() == 1 && values[0]->op == Op::mul && !values[0]->has_call &&
         std::ranges::all_of(stage.formula.ranges(), is_fixed_range);
}

bool gathers_panels(const StagePlan& stage, const RegisterTile& tile) {
  return !tile.packed_axis && !is_dense_along(stage.reads, stage.formula.axes[tile.column_axis]);
}

bool is_contraction(const StagePlan& stage) { return !axes_with_reuse(stage).empty(); }

// There are at most 32 sizes for each pair of axes, so it tries them all.
RegisterTile choose_tile(const GraphPlan& plan, const StagePlan& stage, const Target& target) {
  RegisterTile best;
  double fewest_cycles = INFINITY;
  for (const auto& [row_axis, column_axis] : axes_with_reuse(stage)) {
    RegisterTile tile = tile_along(plan, stage, row_axis, column_axis, target);
    const bool is_gathered = gathers_panels(stage, tile);
    const double packing = packing_per_product(stage, tile);
    for (tile.vectors = 1; tile.vectors <= most_vectors; ++tile.vectors) {
      for (tile.rows = 1; tile.rows <= rows_that_fit(tile, target); ++tile.rows) {
        const double cycles = cycles_per_product(stage, tile, is_gathered) + packing;
        if (cycles >= fewest_cycles) continue;
        fewest_cycles = cycles;
        best = tile;
      }
    }
  }
  return best;
}

}  // namespace taut::detail
