#include "autoschedule/long_sums.h"

#include <ranges>

#include "autoschedule/estimates.h"

namespace taut::detail {
namespace {

constexpr int64_t block_steps = 512, least_shared_terms = 64;
// Where the rows are of unknown length, a block is a piece of each of several. Long pieces keep memory streaming, and
// if the rows turn out to be short, they still share the cost of a block.
constexpr int64_t block_rows = 16, block_row_steps = 256;
// Up to these, the error of a plain sum is no more than a BLAS has. The layers of a network keep their plain tiles.
constexpr double longest_plain_sum = 4096;
constexpr double longest_plain_contraction = 65'536;

// An f64 total has the digits for any sum that fits in memory.
bool adds_f32(const Formula& formula) {
  const auto is_f32_add = [](const Expr& next) { return next->op == Op::add && next->type == DType::f32; };
  const Combiner& combiner = formula.combiner();
  return combiner.algebra == Algebra::commutative && std::ranges::any_of(combiner.combine, is_f32_add);
}

bool is_symbolic(const ReduceRange& range) { return !range.extent().as_int(); }

// Splits the loops so that the inner parts together make one block. Gives one loop over the blocks, outside those.
SizedLoop cut_into_blocks(const Scheduler& scheduler, const StagePlan& stage, const SizedLoops& steps, int64_t room) {
  SizedLoops across;
  std::vector<Axis> within;
  for (size_t k = steps.size(); k-- > 0;) {
    // Only loops of constant extent have been fused, so a symbolic one still stands where its range does.
    const bool has_symbolic_extent = is_symbolic(stage.formula.ranges()[k]);
    if (!has_symbolic_extent && steps[k].extent <= room) {
      within.insert(within.begin(), steps[k].axis);
      room /= std::max<int64_t>(steps[k].extent, 1);
    } else if (room == 1) {
      across.insert(across.begin(), steps[k]);
    } else {
      const bool is_row = has_symbolic_extent && k > 0 && room == block_steps;
      const int64_t length = is_row ? block_row_steps : room;
      const auto [outer, inner] = scheduler.split(stage.tensor, steps[k], length);
      across.insert(across.begin(), outer);
      within.insert(within.begin(), inner);
      room = is_row ? block_rows : 1;
    }
  }
  if (steps.size() > 1) scheduler.s[stage.tensor].reorder(axes_of(across, within), scheduler.where);
  int64_t blocks = 1;
  for (const SizedLoop& loop : across) blocks = std::min<Wide>(Wide{blocks} * loop.extent, INT64_MAX / 2);
  return {scheduler.fuse(stage.tensor, across), blocks};
}

// Symbolic extents count for 1.
double count_of(const StagePlan& stage, const SizedLoops& steps) {
  double count = 1;
  for (size_t k = 0; k < steps.size(); ++k) {
    count *= is_symbolic(stage.formula.ranges()[k]) ? 1 : static_cast<double>(steps[k].extent);
  }
  return count;
}

// Whether threads can share a stage's work only by taking blocks of its reduction.
bool has_too_few_tasks(const StagePlan& stage, const SizedLoops& steps, const SumLoops& around) {
  const Formula& formula = stage.formula;
  const bool is_alone = !stage.host && !stage.is_in_blocks && stage.attached.empty() && stage.in_bands.empty();
  return is_alone && stage.reduces() && around.tasks < enough_tasks / 2 && stage.iterations() >= least_parallel_work &&
         formula.combiner().algebra == Algebra::commutative && formula.values().size() == 1 &&
         std::ranges::all_of(formula.ranges(), is_fixed_range) &&
         (is_long_sum(stage, steps) ||
          count_of(stage, steps) * static_cast<double>(around.terms) >= 2 * least_shared_terms);
}

// Gives the partial sums, outermost first. A symbolic sum gets two, which serve for 2^27 steps.
std::vector<Tensor> factor_out_blocks(const Scheduler& scheduler, const StagePlan& stage, const SizedLoops& steps,
                                      int64_t terms, bool is_shared) {
  Schedule& s = scheduler.s;
  const Stage total = s[stage.tensor];
  const bool may_be_longer = std::ranges::any_of(stage.formula.ranges(), is_symbolic);

  const double share = count_of(stage, steps) * static_cast<double>(terms) / enough_tasks;
  const double length =
      is_shared && !may_be_longer ? std::clamp<double>(share, least_shared_terms, block_steps) : block_steps;
  SizedLoop blocks = cut_into_blocks(scheduler, stage, steps, static_cast<int64_t>(length) / terms);
  std::vector<Tensor> partials{s.rfactor(stage.tensor, blocks.axis, scheduler.where)};
  while (blocks.extent > block_steps || (may_be_longer && partials.size() == 1)) {
    // The stage's only reduction loop is now the one over the newest partial sums.
    const auto [groups, in_group] = scheduler.split(stage.tensor, {total.reduce_axis(0), blocks.extent}, block_steps);
    const Tensor of_groups = s.rfactor(stage.tensor, groups.axis, scheduler.where);
    s[partials.front()].compute_at(s[of_groups], in_group, scheduler.where);
    partials.insert(partials.begin(), of_groups);
    blocks = groups;
  }
  if (is_shared && blocks.extent > 1) {
    s[partials.front()].parallel(partials.front().axis(0), scheduler.where);
  } else {
    s[partials.front()].compute_at(total, total.reduce_axis(0), scheduler.where);
  }
  return partials;
}

SumLevel level_of(const Scheduler& scheduler, const Tensor& tensor, int own_rank) {
  SumLevel level{tensor, own_loops(tensor), scheduler.s[tensor].loops()};
  level.own.erase(level.own.begin(), level.own.end() - own_rank);
  level.reduced.erase(level.reduced.begin(), level.reduced.begin() + tensor.rank());
  return level;
}

}  // namespace

bool is_long_sum(const StagePlan& stage, const SizedLoops& steps, int64_t terms) {
  const std::vector<ReduceRange>& ranges = stage.formula.ranges();
  if (!stage.reduces() || !std::ranges::all_of(ranges, is_fixed_range) || !adds_f32(stage.formula)) return false;
  // A tile of accumulators is dear to start afresh, so a contraction of unknown depth is taken to be short.
  if (!stage.tile && std::ranges::any_of(ranges, is_symbolic)) return true;
  return count_of(stage, steps) * static_cast<double>(terms) >
         (stage.tile ? longest_plain_contraction : longest_plain_sum);
}

bool is_long_contraction(const StagePlan& stage) {
  return count_of(stage, reduction_loops(stage)) > longest_plain_contraction;
}

std::vector<SumLevel> sum_in_blocks(const Scheduler& scheduler, const StagePlan& stage, const SizedLoops& steps,
                                    const SumLoops& around) {
  std::vector<Tensor> tensors{stage.tensor};
  if (const bool is_shared = has_too_few_tasks(stage, steps, around);
      is_shared || is_long_sum(stage, steps, around.terms)) {
    std::ranges::copy(factor_out_blocks(scheduler, stage, steps, around.terms, is_shared), std::back_inserter(tensors));
  }
  std::vector<SumLevel> levels;
  for (const Tensor& tensor : tensors) levels.push_back(level_of(scheduler, tensor, stage.tensor.rank()));
  return levels;
}

}  // namespace taut::detail
