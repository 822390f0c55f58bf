// Which axes of a stage suit the lanes of a vector, and what a tile of registers should be.
#include <cmath>

#include "autoschedule/plan.h"

namespace taut::detail {
namespace {

// No tile divides it, so none is favoured.
constexpr int64_t usual_size = 1009;
constexpr int64_t usual_ragged_extent = 16;

// The pairs of a row axis and a column axis that no read has both of.
std::vector<std::pair<int, int>> reuse_pairs(const StagePlan& stage) {
  const Formula& formula = stage.formula();
  const auto is_fixed = [](const ReduceRange& range) { return is_over_sizes(range.begin) && is_over_sizes(range.end); };
  if (!stage.is_free || !stage.reduces() || formula.values().size() != 1 || formula.values()[0]->op != Op::mul ||
      formula.values()[0]->has_call || !std::ranges::all_of(formula.ranges(), is_fixed)) {
    return {};
  }
  const std::vector<Expr> reads = find_all(formula.expressions(), Op::read);
  std::vector<std::pair<int, int>> pairs;
  for (int column = stage.tensor.rank() - 1; column >= 0; --column) {
    for (int row = stage.tensor.rank() - 1; row >= 0; --row) {
      const auto has_both = [&](const Expr& read) {
        return uses(read, formula.axes[row]) && uses(read, formula.axes[column]);
      };
      if (estimate(stage.tensor.shape()[row]) < 2 || estimate(stage.tensor.shape()[column]) < 4) continue;
      if (any_uses(reads, formula.axes[row]) && any_uses(reads, formula.axes[column]) &&
          std::ranges::none_of(reads, has_both)) {
        pairs.emplace_back(row, column);
      }
    }
  }
  return pairs;
}

std::optional<int> packed_axis(const std::vector<Expr>& panel_reads, const Axis& column) {
  const std::vector<Expr> indices = indices_of(panel_reads[0]);
  const auto moves = [&](const Expr& index) { return uses(index, column); };
  const auto first = std::ranges::find_if(indices, moves);
  const bool is_plain = panel_reads.size() == 1 && std::ranges::count_if(indices, moves) == 1 &&
                        first->same_as(column) &&
                        std::ranges::none_of(indices, [](const Expr& index) { return index->has_data; });
  return is_plain ? std::optional<int>(first - indices.begin()) : std::nullopt;
}

// Roughly the cycles per product, on a core that does two vector multiply-adds or two loads a cycle.
double cycles(const StagePlan& stage, const RegisterTile& tile) {
  constexpr double latency = 4;
  constexpr double streamed_load = 2;  // A panel comes from the second-level cache.
  const auto lanes = static_cast<double>(tile.lanes);
  const auto rows = static_cast<double>(tile.rows);
  const auto vectors = static_cast<double>(tile.vectors);
  const bool is_dense = tile.packed_axis || is_dense_along(stage.reads, stage.formula().axes[tile.column_axis]);
  double step =
      std::max({rows * vectors / 2, latency, vectors * (is_dense ? streamed_load : lanes)}) + ((rows + vectors) / 8);
  if (tile.column_axis != last_long_axis(stage.tensor)) {
    step += rows * vectors * lanes / std::max(stage.iterations(stage.tensor.rank()), 1.0);  // Scattered results.
  }
  const auto share = [&](int axis, double length) {
    const auto extent = static_cast<double>(estimate(stage.tensor.shape()[axis]));
    return std::ceil(extent / length) / extent;
  };
  return step * share(tile.row_axis, rows) * share(tile.column_axis, vectors * lanes);
}

}  // namespace

int64_t estimate(const Expr& extent) {
  if (extent->op == Op::constant) return extent->payload;
  const Expr value = rewrite(extent, [](const Expr& e) { return is_size(e) ? integer(usual_size) : e; });
  return std::max<int64_t>(value.as_int().value_or(usual_ragged_extent), 1);
}

double StagePlan::iterations(int first_loops) const {
  double count = 1;
  for (int d = first_loops; d < tensor.rank(); ++d) count *= static_cast<double>(estimate(tensor.shape()[d]));
  for (const ReduceRange& range : formula().ranges()) count *= static_cast<double>(estimate(range.extent()));
  return count;
}

std::optional<int64_t> stride_of(const Expr& read, const Axis& axis) {
  if (!uses(read, axis)) return 0;
  const std::vector<Expr> indices = indices_of(read);
  Expr flat = integer(0);
  for (size_t d = 0; d < indices.size(); ++d) flat = (flat * estimate(tensor_of(read).shape()[d])) + indices[d];
  const Sum moving = Sum::of(Facts().simplify_around_effects(flat)).partition({axis}).first;
  if (moving.terms.size() != 1 || !moving.terms[0].atom.same_as(axis)) return {};
  return moving.terms[0].coefficient;
}

bool is_dense_along(const std::vector<Expr>& reads, const Axis& axis) {
  return any_uses(reads, axis) &&
         std::ranges::all_of(reads, [&](const Expr& read) { return std::abs(stride_of(read, axis).value_or(2)) <= 1; });
}

int last_long_axis(const Tensor& tensor) {
  int d = tensor.rank() - 1;
  while (d >= 0 && tensor.shape()[d].as_int() == 1) --d;
  return d;
}

int64_t lanes_of(const StagePlan& stage, const Target& target) {
  const int d = last_long_axis(stage.tensor);
  int64_t lanes = target.lanes(stage.formula().values()[0]->type);
  for (const Expr& read : stage.reads) {
    if (d >= 0 && uses(read, stage.formula().axes[d])) lanes = std::min(lanes, target.lanes(read->type));
  }
  return lanes;
}

bool reduces_in_lanes(const StagePlan& stage, const Target& target) {
  const Formula& formula = stage.formula();
  if (!stage.reduces() || formula.ranges().empty() || formula.combiner().algebra != Algebra::commutative) return false;
  const int64_t enough = lanes_of(stage, target) / 2;
  const int d = last_long_axis(stage.tensor);
  const int64_t own = d < 0 ? 1 : estimate(stage.tensor.shape()[d]);
  const ReduceRange& last = formula.ranges().back();
  if (own >= enough && d >= 0 && is_dense_along(stage.reads, formula.axes[d])) return false;
  if (estimate(last.extent()) < std::min<int64_t>(enough, 4)) return false;
  return own < enough || is_dense_along(stage.reads, last.axis);
}

std::optional<int> transposed_axis(const StagePlan& stage, const Target& target) {
  const int last = last_long_axis(stage.tensor);
  const auto is_long = [&](int d) { return estimate(stage.tensor.shape()[d]) >= lanes_of(stage, target); };
  if (stage.reduces() || last < 1 || !is_long(last)) return {};
  for (const Expr& read : stage.reads) {
    if (std::abs(stride_of(read, stage.formula().axes[last]).value_or(0)) <= 1) continue;
    for (int d = last - 1; d >= 0; --d) {
      if (is_long(d) && stride_of(read, stage.formula().axes[d]) == 1) return d;
    }
  }
  return {};
}

bool is_contraction(const StagePlan& stage) { return !reuse_pairs(stage).empty(); }

RegisterTile choose_tile(const StagePlan& stage, const Target& target) {
  constexpr int64_t most_vectors = 4;
  constexpr int64_t most_rows = 8;  // Each needs a register for its address.
  std::optional<RegisterTile> best;
  double least = INFINITY;
  for (const auto& [row, column] : reuse_pairs(stage)) {
    RegisterTile tile{row, column, 0, 0, target.lanes(stage.formula().values()[0]->type), {}, {}};
    tile.panel_reads = find_all(stage.formula().expressions(), Op::read);
    std::erase_if(tile.panel_reads,
                  [&](const Expr& read) { return !uses(read, stage.formula().axes[tile.column_axis]); });
    tile.packed_axis = packed_axis(tile.panel_reads, stage.formula().axes[column]);
    for (tile.vectors = 1; tile.vectors <= most_vectors; ++tile.vectors) {
      // The other registers hold one step of the panel, and one element of a row.
      const int64_t fitting = (target.vector_registers - tile.vectors - 1) / tile.vectors;
      for (tile.rows = 1; tile.rows <= std::min(fitting, most_rows); ++tile.rows) {
        const double time = cycles(stage, tile);
        if (time < least) std::tie(least, best) = std::pair(time, tile);
      }
    }
  }
  return best.value();
}

}  // namespace taut::detail
