#include "autoschedule/register_tile.h"

#include <cmath>
#include <ranges>

#include "autoschedule/cost_model.h"
#include "autoschedule/estimates.h"
#include "autoschedule/long_sums.h"
#include "graph/rules.h"
#include "lower/buffer.h"

namespace taut::detail {
namespace {

constexpr int64_t most_vectors = 4, least_rows_for_groups = 32;
constexpr int64_t most_rows = 8;  // Each needs a general register for its address.

constexpr double latency_of_a_step = 5;  // A little more than that of a multiply-add, so that a late load is no loss.
// For each result, if the lanes run across the rows of the tensor. Whatever is done to it then goes lane by lane too.
constexpr double cycles_to_scatter = 2;
constexpr double cycles_to_copy = 4, cycles_to_transpose = 12;  // For a vector.
constexpr double cycles_to_copy_a_strip = 1;                    // For an element.
// A tile that keeps the multipliers this busy has no rival. Any other is compared with the stage's other nestings.
constexpr double share_of_a_good_tile = 0.5;
// Each kind of block makes more loops to compile, so it must save this much.
constexpr double price_of_blocks = 1.08;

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
    // Lanes run in step. The rows of a triangle share the steps that they all have.
    if (std::ranges::any_of(stage.formula.ranges(),
                            [&](const ReduceRange& range) { return uses(range.extent(), axes[column]); })) {
      continue;
    }
    for (int row = stage.tensor.rank() - 1; row >= 0; --row) {
      const auto has_both = [&](const Expr& read) { return uses(read, axes[row]) && uses(read, axes[column]); };
      if (is_read_along(row, 2) && is_read_along(column, least_columns) && std::ranges::none_of(reads, has_both)) {
        pairs.emplace_back(row, column);
      }
    }
  }
  return pairs;
}

std::vector<Expr> reads_along(const StagePlan& stage, const Axis& axis) {
  std::vector<Expr> reads = find_all(stage.formula.expressions(), Op::read);
  std::erase_if(reads, [&](const Expr& read) { return !uses(read, axis); });
  return reads;
}

std::vector<Expr> other_reads_of_source(const StagePlan& stage, const Expr& one) {
  std::vector<Expr> reads = find_all(stage.formula.expressions(), Op::read);
  std::erase_if(reads, [&](const Expr& read) { return read.same_as(one) || !tensor_of(read).same_as(tensor_of(one)); });
  return reads;
}

// 1 for B(k, j). Nothing for B(k, j + r), which no copy in panels would keep aligned, or for B(X(k), j).
std::optional<int> packable_axis(const std::vector<Expr>& panel_reads, const Axis& column) {
  if (panel_reads.size() != 1) return {};
  const std::vector<Expr> indices = indices_of(panel_reads[0]);
  const auto moves = [&](const Expr& index) { return uses(index, column); };
  const auto has_data = [](const Expr& index) { return index->has_data; };
  if (std::ranges::count_if(indices, moves) != 1 || std::ranges::any_of(indices, has_data)) return {};
  const auto moving = std::ranges::find_if(indices, moves);
  // The plan knows each stage by its first result.
  return moving->same_as(column) && tensor_of(panel_reads[0]).result() == 0
             ? std::optional<int>(moving - indices.begin())
             : std::nullopt;
}

// 4 for bytes and 2 for 16-bit integers, if the target has their dot products and the panel can be packed for them.
int64_t group_of(const StagePlan& stage, const RegisterTile& tile, const Target& target) {
  const Instructions& has = target.instructions;
  const Expr& product = stage.formula.values()[0];
  const bool is_worth_a_copy =
      tile.packing == Packing::ahead ||
      (tile.packing == Packing::as_needed && estimate(stage.tensor.shape()[tile.row_axis]) >= least_rows_for_groups);
  if (product->type != DType::i32 || !tile.packed_axis || stage.formula.ranges().empty() || !is_worth_a_copy) {
    return 1;
  }
  int64_t widest = 0;
  for (const Expr& factor : product->operands) {
    if (factor->op != Op::cast || factor->operands[0]->op != Op::read || !is_integer(factor->operands[0]->type)) {
      return 1;
    }
    widest = std::max<int64_t>(widest, byte_size(factor->operands[0]->type));
  }
  const auto is_unsigned_byte = [](const Expr& factor) { return factor->operands[0]->type == DType::u8; };
  const bool takes_bytes =
      has.dot_8bit ||
      (has_only_saturating_dot(target) && tile.packing == Packing::ahead &&
       Facts().constant_bounds(tile.panel_reads[0]).within({-largest_small_weight, largest_small_weight}) &&
       std::ranges::any_of(product->operands, is_unsigned_byte));
  const int64_t group = widest == 1 && takes_bytes ? 4 : (widest <= 2 && has.dot_16bit ? 2 : 1);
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
  tile.panel_reads = reads_along(stage, column);
  tile.packed_axis = packable_axis(tile.panel_reads, column);
  if (!tile.packed_axis) return tile;

  // A copy takes the place of its source in every read.
  const Tensor source = tensor_of(tile.panel_reads[0]);
  if (plan.of(source).is_constant) tile.packing = Packing::ahead;
  for (const Expr& other : other_reads_of_source(stage, tile.panel_reads[0])) {
    if (!indices_of(other)[*tile.packed_axis].same_as(stage.formula.axes[row_axis])) {
      tile.packed_axis.reset();
      return tile;
    }
    if (tile.packing == Packing::as_needed) tile.packing = Packing::whole;
  }
  if (other_reads_of_source(stage, tile.panel_reads[0]).empty()) {
    tile.group = group_of(stage, tile, target);
  }
  return tile;
}

// The other registers hold one step of the panel, and one element of a row: 16 registers take 6 rows of 2 vectors.
// A dot product that does not add takes one more, and one of bytes another for its ones.
int64_t rows_that_fit(const RegisterTile& tile, const Target& target) {
  const int64_t spare = 1 + (target.instructions.dot_8bit ? 0 : tile.group / 2);
  return std::min((target.vector_registers - tile.vectors - spare) / tile.vectors, most_rows);
}

// A stream after `pack`, which leaves its other axes in their order.
void pack_stream(Stream& stream, const std::vector<WorkAxis>& axes, int packed_axis, int64_t width) {
  int64_t distance = width;
  for (int d = static_cast<int>(axes.size()) - 1; d >= 0; --d) {
    if (d == packed_axis || !stream.along[d].moves()) continue;
    stream.along[d] = {distance};
    distance = std::min<Wide>(Wide{distance} * axes[d].extent, INT32_MAX);
  }
  stream.along[packed_axis] = {.distance = 1, .run = width, .jump = distance};
}

// The loops that contractions.cc gives it.
Nesting nesting_of(const Workload& work, const RegisterTile& tile, const Stream& panel) {
  NestingBuilder nest(work);
  nest.add(tile.column_axis, tile.columns(), LoopKind::vectorized).add(tile.row_axis, tile.rows, LoopKind::unrolled);
  const int last = static_cast<int>(work.axes.size()) - 1;
  for (int d = last; d >= work.rank; --d) {
    d == last&& tile.depth > 0 ? nest.add(d, tile.depth, LoopKind::serial) : nest.add_rest(d);
  }
  nest.add(tile.column_axis, tile.panels, LoopKind::serial).add_rest(tile.row_axis);
  const auto add_others = [&](bool move_the_panel) {
    for (int d = work.rank - 1; d >= 0; --d) {
      if (d != tile.row_axis && d != tile.column_axis && panel.along[d].moves() == move_the_panel) nest.add_rest(d);
    }
  };
  add_others(false);
  nest.add_rest(tile.column_axis);
  if (tile.depth > 0) nest.add_rest(last);
  add_others(true);
  return nest.nesting();
}

// Prices the tiles of one stage.
class TilePricer {
 public:
  TilePricer(Workload work, const Target& target) : work_(std::move(work)), target_(target) {
    // The factors are converted once for a whole row or column.
    work_.operations = 1;
    work_.latency = latency_of_a_step;
    for (Stream& stream : work_.streams) stream.bytes = std::min(stream.bytes, work_.value_bytes);
  }

  double instructions(const RegisterTile& tile) { return instruction_cycles(packed_, pack(tile), target_); }
  double cycles(const RegisterTile& tile) {
    const Nesting nesting = pack(tile);
    return overlapped(instruction_cycles(packed_, nesting, target_), memory_cycles(packed_, nesting, target_));
  }

 private:
  Nesting pack(const RegisterTile& tile) {
    packed_ = work_;
    if (tile.group > 1) packed_.axes.back().extent /= tile.group;
    const Stream* panel = packed_.streams.data();
    for (Stream& stream : packed_.streams | std::views::drop(1)) {
      if (stream.along[tile.column_axis].moves()) {
        panel = &stream;
        stream.bytes = std::min(stream.bytes * tile.group, work_.value_bytes);
        if (tile.packed_axis) pack_stream(stream, work_.axes, tile.column_axis, tile.columns());
      } else if (stream.along[tile.row_axis].moves() && (tile.strips || tile.packing == Packing::whole)) {
        pack_stream(stream, work_.axes, tile.row_axis, tile.rows);
      }
    }
    return nesting_of(packed_, tile, *panel);
  }

  Workload work_, packed_;
  const Target& target_;
};

// Those outside the tiles' own loops. A panel that is not constant is copied in each call.
double cycles_around(const StagePlan& stage, const RegisterTile& tile) {
  const double scattering =
      tile.column_axis == last_long_axis(stage.tensor) ? 0 : cycles_to_scatter * estimated_elements(stage.tensor);
  if (!tile.packed_axis || tile.packing == Packing::ahead) return scattering;
  const bool is_dense = is_dense_along(stage.reads, stage.formula.axes[tile.column_axis]);
  const double elements = std::min(estimated_elements(tensor_of(tile.panel_reads[0])), stage.iterations());
  return scattering + ((is_dense ? cycles_to_copy : cycles_to_transpose) * elements / static_cast<double>(tile.lanes));
}

// The tensor and the axis that the rows run along, if they are neighbours in it and so its steps are not.
std::optional<std::pair<Tensor, int>> packable_strips(const StagePlan& stage, const RegisterTile& tile) {
  const Axis& row = stage.formula.axes[tile.row_axis];
  const std::vector<Expr> reads = reads_along(stage, row);
  const std::optional<int> axis = packable_axis(reads, row);
  if (!axis || tensor_of(reads[0]).rank() < 2 || !is_dense_along(stage.reads, row) ||
      !other_reads_of_source(stage, reads[0]).empty()) {
    return {};
  }
  return std::pair(tensor_of(reads[0]), *axis);
}

// The steps in a block of the last reduction axis, where 0 stands for all.
std::vector<int64_t> depths_for(const StagePlan& stage, const RegisterTile& tile) {
  std::vector<int64_t> depths{0};
  const std::vector<ReduceRange>& ranges = stage.formula.ranges();
  if (ranges.empty() || stage.formula.combiner().algebra != Algebra::commutative || tile.group > 1 ||
      !std::ranges::all_of(ranges, is_fixed_range) || is_long_contraction(stage)) {
    return depths;
  }
  const int64_t steps = ranges.back().extent().as_int().value_or(0);
  for (const int64_t most : {1024, 512, 256}) {
    if (steps >= 2 * most) depths.push_back(equal_parts(steps, most));
  }
  return depths;
}

// Gives a tile the blocks and the copies that suit the caches, and returns its cycles.
double choose_blocking(const StagePlan& stage, RegisterTile& tile, TilePricer& pricer) {
  const Expr& columns = stage.tensor.shape()[tile.column_axis];
  const int64_t all_panels = (columns.as_int().value_or(1) + tile.columns() - 1) / tile.columns();
  std::vector strips{tile.strips};
  if (const auto source = packable_strips(stage, tile)) strips.push_back(source);

  double fewest_cycles = INFINITY;
  RegisterTile other = tile;
  for (const auto& source : strips) {
    other.strips = source;
    const double copying = source ? cycles_to_copy_a_strip * estimated_elements(source->first) : 0;
    for (const int64_t depth : depths_for(stage, tile)) {
      other.depth = depth;
      for (int64_t most = 1; most < 2 * all_panels; most *= 2) {
        other.panels = equal_parts(all_panels, most);
        const int complications = (source ? 1 : 0) + (depth > 0 ? 1 : 0) + (other.panels > 1 ? 1 : 0);
        const double cycles = (pricer.cycles(other) + copying) * std::pow(price_of_blocks, complications);
        if (cycles >= fewest_cycles) continue;
        fewest_cycles = cycles;
        tile = other;
      }
    }
  }
  return fewest_cycles;
}

}  // namespace

bool sums_products(const StagePlan& stage) {
  const std::vector<Expr>& values = stage.formula.values();
  return stage.reduces() && values.size() == 1 && values[0]->op == Op::mul && !values[0]->has_call &&
         std::ranges::none_of(stage.formula.ranges(),
                              [](const ReduceRange& range) { return range.extent()->has_effect; });
}

bool is_contraction(const StagePlan& stage) { return !axes_with_reuse(stage).empty(); }

// There are at most 32 sizes for each pair of axes, so it tries them all.
std::optional<RegisterTile> choose_tile(const GraphPlan& plan, const StagePlan& stage) {
  TilePricer pricer(workload_of(plan, stage), plan.target);
  RegisterTile best;
  double fewest_cycles = INFINITY;
  for (const auto& [row_axis, column_axis] : axes_with_reuse(stage)) {
    RegisterTile tile = tile_along(plan, stage, row_axis, column_axis, plan.target);
    const double around = cycles_around(stage, tile);
    const int64_t vectors =
        std::min(most_vectors, (estimate(stage.tensor.shape()[column_axis]) + tile.lanes - 1) / tile.lanes);
    for (tile.vectors = 1; tile.vectors <= vectors; ++tile.vectors) {
      for (tile.rows = 1; tile.rows <= rows_that_fit(tile, plan.target); ++tile.rows) {
        const double cycles = pricer.instructions(tile) + around;
        if (cycles >= fewest_cycles) continue;
        fewest_cycles = cycles;
        best = tile;
      }
    }
  }
  const double in_blocks = choose_blocking(stage, best, pricer);
  const bool is_good = stage.iterations() / static_cast<double>(2 * best.lanes) >= share_of_a_good_tile * fewest_cycles;
  if (is_good || in_blocks + cycles_around(stage, best) <= plan.ranking_of(stage).best().cycles) return best;
  return {};
}

}  // namespace taut::detail
