// Computes what leads to a contraction in blocks of that one's rows, where it would not fit in the cache whole. For
// attention, however it is spelt:
//
//   scores = Q K      (all heads)                 for head: pack K and V
//   weights = softmax(scores)           becomes     for block of 24 queries:
//   output = weights V                                scores, weights and output of those
//
// It repeats no work, but each block goes through all the panels again. So those must be small.
#include <numeric>
#include <ranges>

#include "autoschedule/estimates.h"
#include "autoschedule/plan.h"

namespace taut::detail {
namespace {

constexpr int64_t least_block_rows = 24, most_block_rows = 96;
constexpr size_t most_stages_in_blocks = 8;

double bytes_from(const Tensor& tensor, int first_axis) {
  auto bytes = static_cast<double>(byte_size(tensor.dtype()));
  for (int d = first_axis; d < tensor.rank(); ++d) bytes *= static_cast<double>(estimate(tensor.shape()[d]));
  return bytes;
}

const StagePlan& contraction_in(const StagePlan& root) { return root.attached.empty() ? root : *root.attached[0]; }

// Of all the panels that one row needs.
double panel_bytes(const StagePlan& root) {
  if (!root.tile) return 0;
  const StagePlan& sums = contraction_in(root);
  return sums.iterations(root.tile->row_axis + 1) * byte_size(sums.tensor.dtype());
}

// The axis of the tensor that a read takes along the reader's rows, if those before it go with the reader's outer axes
// and those after it do not.
std::optional<int> row_axis_in(const StagePlan::Use& use, int readers_row_axis) {
  const std::vector<Axis>& axes = use.reader->formula.axes;
  const std::vector<Expr> indices = indices_of(use.read);
  const auto row = std::ranges::find_if(indices, [&](const Expr& e) { return e.same_as(axes[readers_row_axis]); });
  if (row == indices.end()) return {};
  const std::vector<Expr> before(indices.begin(), row), after(row + 1, indices.end());
  const std::vector<Expr> outer(axes.begin(), axes.begin() + readers_row_axis);
  for (int d = 0; d <= readers_row_axis; ++d) {
    const bool is_lost =
        d < readers_row_axis && use.reader->tensor.shape()[d].as_int() != 1 && !any_uses(before, axes[d]);
    if (is_lost || any_uses(after, axes[d])) return {};
  }
  const auto is_outer = [&](const Expr& index) { return !index->has_data && other_variable(index, outer) == nullptr; };
  return std::ranges::all_of(before, is_outer) ? std::optional<int>(before.size()) : std::nullopt;
}

class BlockPlanner {
 public:
  explicit BlockPlanner(const Target& target) : cache_bytes_(static_cast<double>(target.caches.l2_bytes)) {}

  // Its readers have had their turn.
  void decide(StagePlan& stage) {
    if (!stage.is_free || stage.place != StagePlan::Place::root) return;
    if (!join_readers(stage) && stage.tile && stage.tile->row_axis < stage.tile->column_axis) {
      members_[&stage] = {&stage, stage.tile->row_axis};
    }
  }

  void choose_rows(StagePlan& root) const {
    int64_t whole_tiles = root.tile->rows;
    root.tile->depth = 0;
    double row_bytes = 0;
    for (const StagePlan* stage : root.in_blocks) {
      if (stage->tile) whole_tiles = std::lcm(whole_tiles, stage->tile->rows);
      row_bytes += bytes_from(stage->tensor, members_.at(stage).row_axis + 1);
    }
    const auto fitting = static_cast<int64_t>(cache_bytes_ / 2 / std::max(row_bytes, 1.0));
    root.block_rows =
        whole_tiles * std::max<int64_t>(std::clamp(fitting, least_block_rows, most_block_rows) / whole_tiles, 1);
  }

 private:
  struct Member {
    StagePlan* root;
    int row_axis;
  };

  bool join_readers(StagePlan& stage) {
    if (stage.is_pinned || stage.uses.empty() || stage.scan() || bytes_from(stage.tensor, 0) <= cache_bytes_ / 2) {
      return false;
    }
    std::optional<Member> joined;
    for (const StagePlan::Use& use : stage.uses) {
      const auto reader = members_.find(use.reader->host ? use.reader->host : use.reader);
      if (reader == members_.end()) return false;
      const auto [root, readers_axis] = reader->second;
      const bool shares_rows = use.reader->place != StagePlan::Place::in_rows || use.reader->depth > readers_axis;
      const std::optional<int> axis = shares_rows && use.reader->place != StagePlan::Place::in_steps
                                          ? row_axis_in(use, readers_axis)
                                          : std::nullopt;
      if (!axis || (joined && (joined->root != root || joined->row_axis != axis))) return false;
      joined = {root, *axis};
    }
    if (!joined || !suits(stage, *joined)) return false;
    members_[&stage] = *joined;
    stage.is_in_blocks = true;
    joined->root->in_blocks.push_back(&stage);
    return true;
  }

  bool suits(const StagePlan& stage, const Member& place) const {
    const bool keeps_rows = stage.tile
                                ? stage.tile->row_axis == place.row_axis && stage.tile->column_axis > place.row_axis
                                : stage.depth > place.row_axis;
    double panels = panel_bytes(stage) + panel_bytes(*place.root);
    for (const StagePlan* other : place.root->in_blocks) panels += panel_bytes(*other);
    return keeps_rows && panels <= 2 * cache_bytes_ && place.root->in_blocks.size() < most_stages_in_blocks;
  }

  double cache_bytes_;
  std::unordered_map<const StagePlan*, Member> members_;
};

}  // namespace

void choose_blocks(GraphPlan& plan) {
  BlockPlanner planner(plan.target);
  for (StagePlan& stage : std::views::reverse(plan.stages)) planner.decide(stage);
  for (StagePlan& stage : plan.stages) {
    if (!stage.in_blocks.empty()) planner.choose_rows(stage);
  }
}

}  // namespace taut::detail
