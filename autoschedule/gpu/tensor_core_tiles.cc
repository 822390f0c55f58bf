// A matrix product that tensor cores may compute. A block takes a tile of 128 x 128 or 64 x 64, and each of its warps a
// part of that. The reader's threads are arranged as the tensor cores leave the sums, which so stay in registers.
#include <taut/gpu.h>

#include "autoschedule/estimates.h"
#include "autoschedule/gpu/product.h"
#include "runtime/limits.h"

namespace taut::detail {
namespace {

constexpr int64_t core_rows = 16, core_columns = 8, core_depth_bytes = 32;

// The type of the factors, if the sums are of their plain products as tensor cores take them.
std::optional<DType> factors_in(const GpuProduct& product) {
  const Formula& formula = product.sums.formula;
  const Expr &value = formula.values()[0], &next = formula.combiner().combine[0];
  const auto is_plain = [&](const Expr& read) {
    return std::ranges::all_of(indices_of(read), [&](const Expr& index) {
      return (index->op == Op::variable || index->op == Op::constant) &&
             std::ranges::count_if(read->operands, [&](const Expr& other) { return share_variable(index, other); }) <=
                 1;
    });
  };
  const auto is_factor = [&](const Expr& e) {
    if (e->op != Op::cast || e->operands[0]->op != Op::read || !is_plain(e->operands[0])) return false;
    const DType type = e->operands[0]->type;
    return type == value->operands[0]->operands[0]->type &&
           (e->payload == may_relax || (type == DType::i8 && e->type == DType::i32));
  };
  const bool is_sum = next->op == Op::add && contains(next->operands, formula.combiner().state[0]) &&
                      contains(next->operands, formula.combiner().incoming[0]);
  if (!is_sum || formula.ranges().size() != 1 || !is_true(formula.where()) || value->op != Op::mul ||
      !std::ranges::all_of(value->operands, is_factor) || product.operands.size() != 2 ||
      product.operands[0]->symbol == product.operands[1]->symbol) {
    return std::nullopt;
  }
  return product.operands[0]->type;
}

// One of the two axes of a tile, cut for warps. Each takes `turns` tiles of a tensor core.
struct WarpCut {
  Axis block, warp, turn, within;

  WarpCut(const GpuScheduler& scheduler, const Tensor& tensor, const Axis& axis, int64_t warps, int64_t turns,
          int64_t core) {
    std::tie(block, within) = scheduler.split(tensor, axis, warps * turns * core);
    std::tie(warp, within) = scheduler.split(tensor, within, turns * core);
    std::tie(turn, within) = scheduler.split(tensor, within, core);
  }
};

}  // namespace

bool schedule_on_tensor_cores(GpuScheduler& scheduler, const GpuProduct& product) {
  const std::optional<DType> factors = factors_in(product);
  if (!factors) return false;
  const Formula& formula = product.sums.formula;
  const int m = product.rows[0], n = product.columns[0];
  const bool is_large = estimated_elements(product.sums.tensor) >= 128 * 128 * enough_blocks;
  const int64_t side = is_large ? 128 : 64, row_warps = 2, column_warps = is_large ? 4 : 2;
  const int64_t core_depth = core_depth_bytes / byte_size(*factors), depth = 4 * core_depth;
  const auto cut = [&](const Tensor& tensor, std::vector<Axis>& blocks) {
    blocks = scheduler.s[tensor].loops();
    blocks.resize(tensor.rank());
    const WarpCut rows(scheduler, tensor, blocks[m], row_warps, side / row_warps / core_rows, core_rows);
    const WarpCut columns(scheduler, tensor, blocks[n], column_warps, side / column_warps / core_columns, core_columns);
    blocks[m] = rows.block;
    blocks[n] = columns.block;
    return std::pair(rows, columns);
  };

  const Tensor &root = product.root.tensor, sums = product.attach_sums(scheduler);
  GpuScheduler::Layout outer;
  const auto [root_rows, root_columns] = cut(root, outer.blocks);
  const auto [half, row] = scheduler.split(root, root_rows.within, 8);
  const auto [pair, column] = scheduler.split(root, root_columns.within, 2);
  outer.threads = {root_rows.warp, root_columns.warp, row, pair};
  outer.unrolled = {root_rows.turn, root_columns.turn, half};
  outer.lanes = column;
  scheduler.arrange(root, outer);

  const Stage stage = scheduler.s[sums].compute_at(scheduler.s[root], outer.blocks.back(), scheduler.where);
  GpuScheduler::Layout inner;
  const auto [step, within_step] = scheduler.split(sums, stage.loops().back(), depth);
  const auto [turn, k] = scheduler.split(sums, within_step, core_depth);
  const auto [rows, columns] = cut(sums, inner.serial);
  inner.serial.push_back(step);
  inner.threads = {rows.warp, columns.warp};
  inner.inner = {turn, rows.turn, columns.turn, rows.within, columns.within, k};
  scheduler.arrange(sums, inner);
  for (const Axis& loop : {turn, rows.turn, columns.turn}) stage.unroll(loop, scheduler.where);
  stage.tensorize(rows.within, tensor_core(*factors), scheduler.where);

  const TileExtents tile{{formula.axes[m], side}, {formula.axes[n], side}, {formula.ranges()[0].axis, depth}};
  for (const Expr& read : product.operands) {
    const SharedOperand operand(read, tile);
    if (operand.extents.empty()) continue;
    operand.stage(scheduler, sums, step, row_warps * column_warps * warp_threads, true,
                  estimate(formula.ranges()[0].extent()) > depth);
  }
  return true;
}

}  // namespace taut::detail
