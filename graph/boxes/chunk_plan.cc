// Most graphs are one step. A reduction across chunks would have one task read them all, so it becomes a tree. For
// x - mean(x), where x has 64 chunks of 1,000:
//
//   p(b) = the sum of x(1000 * b + k), k < 1000    64 tasks, which each read a chunk
//   q(c) = the sum of p(8 * c + k), k < 8           8 tasks
//   total = the sum of q(k), k < 8                  1 task
//   y(i) = x(i) - total / 64000                    64 tasks
#include "graph/boxes/chunk_plan.h"

#include <fmt/format.h>

#include <numeric>

#include "graph/boxes/blocked_scan.h"
#include "graph/boxes/box_set.h"
#include "graph/boxes/restate.h"
#include "graph/boxes/stage_reads.h"
#include "graph/cut.h"
#include "runtime/run_compiler.h"
#include "schedule/rfactor.h"
#include "schedule/stage_data.h"
#include "te/expr/print.h"
#include "te/tensor/operator.h"

namespace taut::detail {
namespace {

// How many partial results one task combines.
constexpr int64_t fan_in = 8;

// For each axis of a stage, and then each reduction axis: how many steps along it go through one chunk of its sources.
using Grain = std::vector<int64_t>;

template <class T>
using ByStage = std::unordered_map<std::shared_ptr<const Definition>, T>;

// How many steps of a variable, from `start` on, keep an index within `width` elements.
int64_t steps_within(const StageReads& stage, const std::vector<ValueRange>& whole, size_t k, const Expr& index,
                     double start, int64_t width) {
  const auto span = [&](int64_t steps) {
    std::vector<ValueRange> domain = whole;
    for (ValueRange& range : domain) range.high = range.low;
    domain[k] = {start, start + static_cast<double>(steps - 1)};
    const ValueRange values = RangeFinder(stage.variables, domain).of(index);
    return values.high - values.low;
  };
  const double allowed = span(1) + static_cast<double>(width - 1);
  int64_t fits = 1, too_many = static_cast<int64_t>(whole[k].high - start) + 2;
  while (too_many - fits > 1) {
    const int64_t middle = std::midpoint(fits, too_many);
    (span(middle) <= allowed ? fits : too_many) = middle;
  }
  return fits;
}

class ChunkPlanner {
 public:
  explicit ChunkPlanner(Location where) : where_(where) {}

  ChunkPlan plan(const std::vector<Tensor>& outputs, const std::vector<ChunkedInput>& inputs) && {
    std::vector<Tensor> given;
    std::vector<std::vector<int64_t>> shapes;
    for (const ChunkedInput& input : inputs) {
      given.push_back(input.tensor);
      shapes.push_back(input.shape);
    }
    const ExprMap sizes = sizes_from_shapes(given, shapes, where_);
    check_all_is_given(needs_of(outputs), given, sizes);

    Restater restater(sizes);
    for (const ChunkedInput& input : inputs) {
      grains_[plan_.inputs.emplace_back(restater.of(input.tensor)).shared()] = input.chunk;
    }
    for (const Tensor& original : producers_first(outputs, [](const Tensor& t) { return t->formula.sources(); })) {
      if (restater.has(original)) continue;
      const Tensor stage = restater.of(original);
      const std::vector<Tensor> stored = with_tree(stage, {});
      for (const Tensor& result : results_with(original)) restater.replace(result, stored[result.result()]);
    }
    for (const Tensor& output : outputs) plan_.outputs.push_back(restater.of(output));
    store_outputs();
    return std::move(plan_);
  }

 private:
  void check_all_is_given(const KernelNeeds& needs, const std::vector<Tensor>& given, const ExprMap& sizes) const {
    for (const Tensor& input : given) {
      if (input->formula.is<Formula::Placeholder>()) continue;
      refuse(where_, {.cause = input.name() + " is not a placeholder", .hint = "give arrays only for the inputs"});
    }
    for (const Tensor& input : needs.placeholders) {
      if (contains(given, input)) continue;
      refuse(where_, {.cause = fmt::format("no array is given for the input {}", input.name()),
                      .hint = "give one for every placeholder that the outputs read"});
    }
    for (const Expr& size : needs.sizes) {
      if (sizes.contains(size)) continue;
      refuse(where_, {.cause = fmt::format("the size {} is not an extent of any input", size),
                      .hint = "put a number in its place"});
    }
  }

  Grain grain_of(const Tensor& tensor) const {
    const StageReads stage(tensor);
    const std::vector<ValueRange> whole = stage.domain_of(whole_box(tensor));
    Grain grain = whole_box(tensor).end;
    grain.resize(std::max(grain.size(), whole.size()), INT64_MAX);
    if (is_empty_box(whole_box(tensor))) return grain;
    for (size_t k = 0; k < whole.size(); ++k) {
      const bool is_reduction_axis = k >= tensor->formula.axes.size();
      // The windows of a stencil overlap, so they are a halo, and the chunks of the result bound them.
      const auto slides = [&](const Expr& index) {
        for (size_t d = 0; is_reduction_axis && d < tensor->formula.axes.size(); ++d) {
          if (grain[d] > 1 && uses(index, stage.variables[d])) return true;
        }
        return false;
      };
      for (const GuardedRead& read : stage.reads) {
        const Grain& chunk = grains_.at(read.source.shared());
        for (size_t d = 0; d < read.indices.size(); ++d) {
          const Expr& index = read.indices[d];
          if (chunk[d] >= read.source.shape()[d]->payload || !uses(index, stage.variables[k]) || slides(index)) {
            continue;
          }
          // The first run may start in a border that is clamped, so the second counts if it is whole.
          const int64_t first = steps_within(stage, whole, k, index, whole[k].low, chunk[d]);
          const double next = whole[k].low + static_cast<double>(first);
          if (next > whole[k].high) continue;
          const int64_t second = steps_within(stage, whole, k, index, next, chunk[d]);
          grain[k] = std::min(grain[k], next + static_cast<double>(second) > whole[k].high ? first : second);
        }
      }
    }
    return grain;
  }

  // The partial results of blocks of one reduction axis, and a stage that reduces those. None if its algebra forbids
  // it.
  std::optional<std::pair<Tensor, Tensor>> in_blocks(const Tensor& stage, size_t range, int64_t length) const {
    Schedule s({stage}, where_);
    const Axis block = s[stage].split(stage->formula.ranges()[range].axis, length, {}, where_).first;
    if (objection_to_rfactor(s->stage_of(stage), block)) return {};
    const Tensor partial = s.rfactor(stage, block, where_);
    return {{partial, define(stage->name, stage.shape(), stage->types, s->stage_of(stage).formula, stage->where)[0]}};
  }

  // What stands for the results of a stage: themselves, or else what the last step of its tree stores. `is_cut` says
  // which of its reduction axes are short enough already.
  std::vector<Tensor> with_tree(const Tensor& stage, std::vector<bool> is_cut) {
    const Grain grain = grains_[stage.shared()] = grain_of(stage);
    const auto* scan = stage->formula.as<Formula::Scan>();
    if (scan && scan->combiner.algebra != Algebra::sequential && grain[scan->axis] < whole_box(stage).end[scan->axis]) {
      return with_carries(BlockedScan(stage, grain[scan->axis]));
    }
    const std::vector<ReduceRange>& ranges = stage->formula.ranges();
    is_cut.resize(ranges.size());
    for (size_t r = 0; stage->formula.is<Formula::Reduction>() && r < ranges.size(); ++r) {
      const int64_t length = grain[stage.rank() + r];
      if (is_cut[r] || length == INT64_MAX) continue;
      is_cut[r] = true;
      const auto blocks = in_blocks(stage, r, length);
      if (!blocks) {
        obstacles_[stage.shared()] = fmt::format("the reduction {} cannot be taken in blocks", stage.name());
        continue;
      }
      const auto& [partial, total] = *blocks;
      const std::vector<Tensor> parts = store(with_tree(partial, is_cut));
      Restater on_parts;
      for (const Tensor& result : results_with(partial)) on_parts.replace(result, parts[result.result()]);
      for (const Tensor& part : parts) grains_.at(part.shared())[0] = fan_in;
      return store(with_tree(on_parts.of(total), {}));
    }
    return results_with(stage);
  }

  // One task finds the carries of all the blocks, and each block of the scan then starts from its own.
  std::vector<Tensor> with_carries(const BlockedScan& scan) {
    const auto with_grain = [&](const Tensor& stage) {
      grains_[stage.shared()] = grain_of(stage);
      return stage;
    };
    const Tensor carries = with_grain(scan.carries(store(results_with(with_grain(scan.totals())))));
    grains_.at(carries.shared())[0] = whole_box(carries).end[0];
    return results_with(with_grain(scan.whole(with_grain(scan.within_blocks(store(results_with(carries)))))));
  }

  std::string obstacle_in(const std::vector<Tensor>& outputs) const {
    for (const Tensor& stage : producers_first(outputs, [](const Tensor& t) { return t->formula.sources(); })) {
      const Formula& formula = stage->formula;
      if (obstacles_.contains(stage.shared())) return obstacles_.at(stage.shared());
      if (formula.is<Formula::Scan>() && formula.combiner().algebra == Algebra::sequential) {
        return fmt::format("each element of the sequential scan {} needs all before it", stage.name());
      }
      if (formula.is<Formula::Scatter>()) return fmt::format("any update of {} may land in any chunk", stage.name());
      if (formula.is_of_recurrence()) {
        return fmt::format("{} is part of a recurrence, which takes whole states", stage.name());
      }
      if (formula.is<Formula::Extern>() && !formula.takes_windows()) {
        return fmt::format("the extern stage {} takes whole arrays", stage.name());
      }
      for (const Expr& read : find_all(formula.expressions(), Op::read)) {
        if (std::ranges::none_of(indices_of(read), [](const Expr& index) { return index->has_data; })) continue;
        return fmt::format("{} reads {} at an index from data", stage.name(), tensor_of(read).name());
      }
    }
    return {};
  }

  // Makes a step of tensors of one shape, unless an earlier one has stored them.
  std::vector<Tensor> store(const std::vector<Tensor>& tensors) {
    if (tensors[0]->formula.is<Formula::Placeholder>()) return tensors;
    ChunkStep step{needs_of(tensors).placeholders, tensors, {}, whole_box(tensors[0]).end, obstacle_in(tensors)};
    for (Tensor& output : step.outputs) {
      const Grain& grain = grains_.at(output.shared());
      std::transform(step.chunk.begin(), step.chunk.end(), grain.begin(), step.chunk.begin(), std::ranges::min);
      if (output->formula.is_input()) output = op::identity(output, output.name(), where_);
      step.stored.push_back(placeholder(output.shape(), output.dtype(), output.name(), where_));
    }
    for (const Tensor& stored : step.stored) grains_[stored.shared()] = step.chunk;
    return plan_.steps.emplace_back(std::move(step)).stored;
  }

  // Outputs of one shape share a step, and with it the stages that they have in common.
  void store_outputs() {
    const auto is_stored = [](const Tensor& tensor) { return tensor->formula.is<Formula::Placeholder>(); };
    for (const Tensor& first : plan_.outputs) {
      if (is_stored(first)) continue;
      std::vector<Tensor> together;
      for (const Tensor& other : plan_.outputs) {
        if (!is_stored(other) && same(other.shape(), first.shape()) && !contains(together, other)) {
          together.push_back(other);
        }
      }
      const std::vector<Tensor> stored = store(together);
      for (size_t k = 0; k < together.size(); ++k) {
        std::ranges::replace_if(plan_.outputs, [&](const Tensor& t) { return t.same_as(together[k]); }, stored[k]);
      }
    }
  }

  Location where_;
  ChunkPlan plan_;
  ByStage<Grain> grains_;
  ByStage<std::string> obstacles_;
};

}  // namespace

ChunkPlan plan_chunks(const std::vector<Tensor>& outputs, const std::vector<ChunkedInput>& inputs, Location where) {
  return run_compiler(where, [&] { return ChunkPlanner(where).plan(outputs, inputs); });
}

}  // namespace taut::detail
