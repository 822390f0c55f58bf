// A block computes a tile of a product, and each of its threads a few rows and columns of that in registers:
//
//   blocks for tile:  for step:  threads: copy the step's part of each operand to shared memory, one step ahead
//                                threads: for k in the step: sums[4 x 4] += a[4, k] * b[k, 4]
//                     threads: out[4 x 4] = f(sums)
#include "autoschedule/gpu/product.h"

#include <bit>
#include <numeric>
#include <ranges>

#include "autoschedule/estimates.h"
#include "runtime/layout.h"

namespace taut::detail {
namespace {

constexpr int64_t threads_per_side = 16, least_side = 8;
constexpr int64_t most_operand_bytes = 20 << 10;  // Two rings of two such, with their padding, fit any GPU.

int64_t extent_of_side(const StagePlan& sums, const std::vector<int>& axes) {
  int64_t extent = 1;
  for (const int d : axes) extent *= std::min<int64_t>(estimate(sums.tensor.shape()[d]), 1 << 20);
  return extent;
}

std::optional<GpuProduct> as_product(const StagePlan& root, const StagePlan& sums) {
  const Formula& formula = sums.formula;
  const int last = last_long_axis(sums.tensor);
  if (!sums.reduces() || last < 1 || formula.ranges().empty() || sums.tensor->types.size() > 1 ||
      formula.combiner().state.size() > 1 || !std::ranges::all_of(formula.ranges(), is_fixed_range) ||
      sums.nodes > 100 || sums.iterations() < least_side * estimated_elements(sums.tensor)) {
    return std::nullopt;
  }
  GpuProduct product{root, sums, find_all(formula.values(), Op::read), {}, {}};
  const std::vector<Expr> steps = as_exprs(formula.reduction_axes());
  std::erase_if(product.operands, [&](const Expr& read) { return !uses_any(read, steps); });
  const auto users_of = [&](int d) {
    std::vector<bool> users;
    for (const Expr& read : product.operands) users.push_back(uses(read, formula.axes[d]));
    return users;
  };
  std::vector<bool> others = users_of(last);
  others.flip();
  for (int d = last; d >= 0; --d) {
    if (sums.tensor.shape()[d].as_int() == 1) continue;
    if (users_of(d) == users_of(last) && product.columns.size() < 2) product.columns.push_back(d);
    if (users_of(d) == others && product.rows.size() < 2) product.rows.push_back(d);
  }
  const bool has_both = std::ranges::count(others, true) > 0 && std::ranges::count(others, false) > 0;
  if (!has_both || std::min(extent_of_side(sums, product.rows), extent_of_side(sums, product.columns)) < least_side) {
    return std::nullopt;
  }
  return product;
}

std::optional<GpuProduct> product_in(const GpuScheduler& scheduler, const StagePlan& root) {
  if (!root.is_map()) return root.data->computed_into ? std::nullopt : as_product(root, root);
  for (const Expr& read : root.reads) {
    const StagePlan& source = scheduler.plan.of(tensor_of(read));
    if (!scheduler.may_attach(source) || source.uses.size() != 1 || !same(source.tensor.shape(), root.tensor.shape())) {
      continue;
    }
    bool is_in_place = true;
    for (int d = 0; d < root.tensor.rank(); ++d) {
      is_in_place &= root.tensor.shape()[d].as_int() == 1 || indices_of(read)[d].same_as(root.formula.axes[d]);
    }
    if (auto product = is_in_place ? as_product(root, source) : std::nullopt) return product;
  }
  return std::nullopt;
}

// How one axis of a tile is cut: a thread takes `groups` runs of `lanes` neighbours.
struct AxisCut {
  int axis;
  int64_t groups, threads, lanes;

  int64_t extent() const { return groups * threads * lanes; }
};

class RegisterTiling {
 public:
  RegisterTiling(GpuScheduler& scheduler, const GpuProduct& product) : scheduler_(scheduler), product_(product) {
    const double elements = estimated_elements(product.sums.tensor);
    const auto fills_gpu = [&](int64_t each) {
      return elements >= static_cast<double>(enough_blocks * usual_block_threads * each * each);
    };
    const int64_t per_thread = fills_gpu(8) && byte_size(product.sums.tensor.dtype()) <= 4 ? 8 : fills_gpu(2) ? 4 : 2;
    cut_side(product.rows, per_thread);
    cut_side(product.columns, per_thread);
    for (const AxisCut& cut : cuts_) {
      tile_[product.sums.formula.axes[cut.axis]] = cut.extent();
      threads_ *= cut.threads;
    }
    cut_ranges(per_thread == 8 ? 16 : 32);
  }

  void schedule() const {
    const Tensor sums = product_.attach_sums(scheduler_);
    const GpuScheduler::Layout outer = cut_axes(product_.root.tensor);
    scheduler_.arrange(product_.root.tensor, outer);
    scheduler_.s[sums].compute_at(scheduler_.s[product_.root.tensor], outer.blocks.back(), scheduler_.where);

    const std::vector<Axis> loops = scheduler_.s[sums].loops();
    GpuScheduler::Layout layout = cut_axes(sums);
    layout.serial = std::exchange(layout.blocks, {});
    int64_t step_count = 1, copies = 1;
    const std::vector<ReduceRange>& ranges = product_.sums.formula.ranges();
    for (size_t k = 0; k < ranges.size(); ++k) {
      const Axis& loop = loops[sums.rank() + k];
      if (!tile_.contains(ranges[k].axis)) {
        layout.serial.push_back(loop);
      } else if (ranges[k].extent().as_int() == tile_.at(ranges[k].axis)) {
        layout.inner.push_back(loop);
      } else {
        const auto [step, within] = scheduler_.split(sums, loop, tile_.at(ranges[k].axis));
        layout.serial.push_back(step);
        layout.inner.push_back(within);
        step_count = estimate(ranges[k].extent()) / tile_.at(ranges[k].axis);
      }
    }
    constexpr int64_t most_copies = 16;
    for (size_t k = ranges.size(); !layout.inner.empty() && copies * tile_.at(ranges[--k].axis) <= most_copies;) {
      copies *= tile_.at(ranges[k].axis);
      layout.unrolled.insert(layout.unrolled.begin(), layout.inner.back());
      layout.inner.pop_back();
    }
    // A long innermost range is unrolled in runs that one wide load serves.
    if (copies == 1 && !layout.inner.empty()) {
      const auto [run, within] = scheduler_.split(sums, layout.inner.back(), 4);
      layout.inner.back() = run;
      layout.unrolled.insert(layout.unrolled.begin(), within);
    }
    scheduler_.arrange(sums, layout);
    stage_operands(sums, layout.serial.back(), step_count > 1);
  }

 private:
  // Neighbouring threads take neighbouring elements, or runs of four where one load gets those.
  void cut_side(const std::vector<int>& axes, int64_t per_thread) {
    const StagePlan& sums = product_.sums;
    const Axis& innermost = sums.formula.axes[axes[0]];
    const auto is_along_it = [&](const Expr& read) {
      return !uses(read, innermost) || read->operands.back().same_as(innermost);
    };
    const int64_t extent = estimate(sums.tensor.shape()[axes[0]]);
    const auto each = std::min(per_thread, static_cast<int64_t>(std::bit_floor<uint64_t>(extent)));
    const int64_t lanes = std::ranges::all_of(product_.operands, is_along_it) ? std::min<int64_t>(each, 4) : 1;
    const int64_t threads = std::min(threads_per_side, (extent + each - 1) / each);
    if (axes.size() > 1 && threads_per_side / threads > 1) {
      cuts_.push_back({axes[1], 1, std::min(threads_per_side / threads, estimate(sums.tensor.shape()[axes[1]])), 1});
    }
    cuts_.push_back({axes[0], each / lanes, threads, lanes});
  }

  // A step takes the innermost ranges whole, such as the taps of a convolution, and a part of the next.
  void cut_ranges(int64_t depth) {
    int64_t taken = 1;
    for (const ReduceRange& range : std::views::reverse(product_.sums.formula.ranges())) {
      const int64_t extent = range.extent().as_int().value_or(INT32_MAX);
      const bool is_whole = extent < 2 * depth / taken;
      const int64_t part = is_whole ? extent : static_cast<int64_t>(std::bit_ceil<uint64_t>(depth / taken));
      tile_[range.axis] = part;
      if (!is_whole) return;
      taken *= std::max<int64_t>(extent, 1);
    }
  }

  // The sums are cut as their reader is, so that they stay in registers. Their loops over blocks run once.
  GpuScheduler::Layout cut_axes(const Tensor& tensor) const {
    GpuScheduler::Layout layout{.blocks = scheduler_.s[tensor].loops()};
    layout.blocks.resize(tensor.rank());
    for (const AxisCut& cut : cuts_) {
      Axis rest, part;
      std::tie(layout.blocks[cut.axis], rest) = scheduler_.split(tensor, layout.blocks[cut.axis], cut.extent());
      if (cut.groups > 1) {
        std::tie(part, rest) = scheduler_.split(tensor, rest, cut.threads * cut.lanes);
        layout.unrolled.push_back(part);
      }
      if (cut.lanes > 1) {
        std::tie(rest, part) = scheduler_.split(tensor, rest, cut.lanes);
        (&cut == &cuts_.back() ? layout.lanes : layout.unrolled.emplace_back()) = part;
      }
      layout.threads.push_back(rest);
    }
    return layout;
  }

  void stage_operands(const Tensor& sums, const Axis& step, bool in_ring) const {
    const Axis& column = product_.sums.formula.axes[product_.columns[0]];
    int64_t bytes = 0;
    for (const Expr& read : product_.operands) {
      const auto is_of_same_tensor = [&](const Expr& other) { return other->symbol == read->symbol; };
      const SharedOperand operand(read, tile_);
      if (operand.extents.empty() ||
          std::ranges::count_if(find_all(product_.sums.formula.expressions(), Op::read), is_of_same_tensor) > 1 ||
          bytes + operand.bytes() > 2 * most_operand_bytes) {
        continue;
      }
      bytes += operand.bytes();
      const bool threads_take_rows =
          uses(read, column) && !uses(read->operands.back(), column) && operand.extents.back() >= least_side;
      operand.stage(scheduler_, sums, step, threads_, threads_take_rows, in_ring);
    }
  }

  GpuScheduler& scheduler_;
  const GpuProduct& product_;
  std::vector<AxisCut> cuts_;  // In the order of the threads.
  TileExtents tile_;
  int64_t threads_ = 1;
};

}  // namespace

Tensor GpuProduct::attach_sums(const GpuScheduler& scheduler) const {
  const Tensor tensor = &root == &sums ? scheduler.s.cache_write(root.tensor, "sums", scheduler.where) : sums.tensor;
  scheduler.s[tensor].keep_box(scheduler.where);
  return tensor;
}

SharedOperand::SharedOperand(const Expr& read, const TileExtents& tile) : read(read) {
  if (tensor_of(read)->formula.is_of_recurrence() || tensor_of(read)->types.size() > 1) return;
  for (const Expr& index : indices_of(read)) {
    int64_t& extent = extents.emplace_back(1);
    for (const auto& [atom, coefficient] : Sum::of(index).terms) {
      const auto is_in_it = [&, part = atom](const auto& entry) { return uses(part, entry.first); };
      if (tile.contains(atom) && std::abs(coefficient) < 1024) {
        extent += std::abs(coefficient) * std::max<int64_t>(tile.at(atom) - 1, 0);
      } else if (atom->has_effect || std::ranges::any_of(tile, is_in_it)) {
        extents.clear();
        return;
      }
    }
  }
}

int64_t SharedOperand::elements() const {
  int64_t count = 1;
  for (const int64_t extent : extents) count = std::min<int64_t>(count * extent, INT32_MAX);
  return count;
}

void SharedOperand::stage(const GpuScheduler& scheduler, const Tensor& sums, const Axis& step, int64_t threads,
                          bool pads, bool in_ring) const {
  const Tensor source = tensor_of(read);
  const Tensor copy = scheduler.s.cache_read(source, "shared", {sums}, scheduler.where);
  const Stage stage = scheduler.s[copy].compute_at(scheduler.s[sums], step, scheduler.where).keep_box(scheduler.where);
  const int64_t widest = widest_access_bytes / byte_size(read->type);
  for (int d = copy.rank() - 2; pads && d >= 0; --d) {
    if (extents[d] == 1) continue;
    stage.storage_align(copy.axis(d), 2 * widest, widest, scheduler.where);
    break;
  }
  if (in_ring) stage.ring_buffer(2, scheduler.where);
  const int64_t lanes = std::gcd(std::gcd(widest, extents.back()), source.shape().back().as_int().value_or(1));
  scheduler.fill_together(copy, stage.loops(), elements(), threads, lanes);
}

bool schedule_product_on_gpu(GpuScheduler& scheduler, const StagePlan& root) {
  const std::optional<GpuProduct> product = product_in(scheduler, root);
  if (!product) return false;
  scheduler.done.insert(&product->sums);
  if (!schedule_on_tensor_cores(scheduler, *product)) RegisterTiling(scheduler, *product).schedule();
  return true;
}

}  // namespace taut::detail
