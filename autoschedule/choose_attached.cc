// Moves stages inside the loops of their readers, where that repeats no work. What they pass on then stays in the
// cache.
//
//   for i: M(i) = max of A(i, k)                     for i:
//   for i: for j: E(i, j) = exp(A(i, j) - M(i))        M = max of A(i, k)
//   for i: S(i) = sum of E(i, k)          becomes      for j: E(j) = exp(A(i, j) - M)
//   for i: for j: Y(i, j) = E(i, j) / S(i)             S = sum of E(k)
//                                                      for j: Y(i, j) = E(j) / S
//
// Both rules look at a stage's readers, so they go consumers first.
#include <ranges>

#include "autoschedule/estimates.h"
#include "autoschedule/long_sums.h"
#include "autoschedule/plan.h"

namespace taut::detail {
namespace {

// This keeps one loop's body small, however long a chain is.
constexpr size_t most_attached_stages = 32;
// With fewer iterations than this inside it, a row is not worth its own loops.
constexpr double shortest_row = 16;
// A vector that is loaded from parts of two must wait until both have left the queue of stores.
constexpr double shortest_shifted_row = 512;
// The steps of a reduction that may be computed inside each step of another.
constexpr double longest_inner_reduction = 256;

// How many of the first indices of a read are the reader's own axes, over the same extents: 1 for S(i) in Y(i, j).
int shared_axes(const StagePlan& stage, const StagePlan::Use& use) {
  const std::vector<Expr> indices = indices_of(use.read);
  const Tensor& reader = use.reader->tensor;
  const auto is_shared = [&](int d) {
    return stage.tensor.shape()[d].same_as(reader.shape()[d]) &&
           (indices[d].same_as(use.reader->formula.axes[d]) || reader.shape()[d].as_int() == 1);
  };
  int d = 0;
  while (d < std::min(stage.tensor.rank(), reader.rank()) && is_shared(d)) ++d;
  return d;
}

bool may_attach(const StagePlan& stage) {
  return stage.is_free && !stage.is_pinned && stage.place == StagePlan::Place::root && !stage.uses.empty();
}

void attach_to(StagePlan& host, StagePlan& stage, StagePlan::Place place) {
  stage.place = place;
  stage.host = &host;
  host.attached.push_back(&stage);
}

// A contraction that one map reads, element for element, is computed in the tiles of that map.
void attach_in_tiles(StagePlan& contraction) {
  if (!may_attach(contraction) || contraction.uses.size() != 1) return;
  StagePlan& reader = *contraction.uses[0].reader;
  if (!reader.is_free || !reader.is_map() || reader.tile || reader.calls_extern()) return;
  const int rank = contraction.tensor.rank();
  if (reader.tensor.rank() != rank || shared_axes(contraction, contraction.uses[0]) != rank) return;
  reader.tile = contraction.tile;
  attach_to(reader, contraction, StagePlan::Place::in_tiles);
}

bool is_read_shifted(const StagePlan& stage) {
  const int last = last_long_axis(stage.tensor);
  return last >= 0 && std::ranges::any_of(stage.uses, [&](const StagePlan::Use& use) {
           const Expr index = indices_of(use.read)[last];
           return !index->has_data && index->op == Op::add;
         });
}

bool is_in_step_with_others(const StagePlan& stage) { return stage.is_in_blocks || !stage.in_bands.empty(); }

// A stage whose readers all go row by row with one root stage does so too, and then holds only a row.
void attach_in_rows(StagePlan& stage, const GraphPlan& plan, Rows size) {
  const int outer_axes = stage.attached.empty() ? plan.ranking_of(stage).spare_axes() : 0;
  stage.depth = outer_axes;
  while (stage.depth > 0 && stage.iterations(stage.depth) < shortest_row) --stage.depth;
  if (!may_attach(stage) || !stage.attached.empty()) return;

  // A plain map may give up its vectors and compute one element for each row, as the 1 / variance of a layer norm does.
  const bool is_plain_map = stage.is_map() && outer_axes >= last_long_axis(stage.tensor) && stage.phases.empty();
  int depth = is_plain_map ? stage.tensor.rank() : outer_axes;
  const auto root_of = [](StagePlan* reader) { return reader->host ? reader->host : reader; };
  StagePlan& root = *root_of(stage.uses[0].reader);
  for (const StagePlan::Use& use : stage.uses) {
    if (root_of(use.reader) != &root || use.reader->place == StagePlan::Place::in_steps ||
        is_in_step_with_others(root)) {
      return;
    }
    depth = std::min({depth, use.reader->depth, shared_axes(stage, use)});
  }
  while (is_read_shifted(stage) && depth > 0 && stage.iterations(depth) < shortest_shifted_row) --depth;
  const bool has_several_rows = stage.iterations() > stage.iterations(depth);
  const double rows = stage.iterations() / stage.iterations(depth);
  const bool has_planes = rows <= most_planes && estimated_elements(stage.tensor) * stage.tensor->bytes_per_element() >
                                                     rows * static_cast<double>(plan.target.caches.l2_bytes);
  if (!has_several_rows || (has_planes && size == Rows::small) || root.attached.size() >= most_attached_stages) return;
  stage.depth = depth;
  attach_to(root, stage, StagePlan::Place::in_rows);
}

}  // namespace

bool feeds_steps(const StagePlan& stage) {
  if (!stage.reduces() || stage.is_pinned || !stage.is_free || stage.uses.size() != 1) return false;
  const StagePlan& reader = *stage.uses[0].reader;
  const int last = last_long_axis(stage.tensor), readers_last = last_long_axis(reader.tensor);
  if (!reader.is_free || reader.formula.ranges().size() != 1 || !reader.reduces() || last < 0 || readers_last < 0) {
    return false;
  }
  const std::vector<Expr> indices = indices_of(stage.uses[0].read);
  const auto is_fixed = [](const StagePlan& each) {
    return std::ranges::all_of(each.formula.ranges(), is_fixed_range);
  };
  return is_fixed(stage) && is_fixed(reader) && stage.iterations(stage.tensor.rank()) <= longest_inner_reduction &&
         reader.iterations() == estimated_elements(stage.tensor) &&
         indices[last].same_as(reader.formula.axes[readers_last]) &&
         contains(indices, Expr(reader.formula.ranges()[0].axis)) && !is_contraction(reader);
}

void choose_tiles(GraphPlan& plan) {
  for (StagePlan& stage : std::views::reverse(plan.stages)) {
    if (may_attach(stage) && feeds_steps(stage)) {
      StagePlan& reader = *stage.uses[0].reader;
      const bool is_alone = reader.attached.empty() && !reader.host;
      const auto has_own_lanes = [&](const StagePlan& each) {
        const Level* lanes = plan.ranking_of(each).best().lanes();
        return lanes && lanes->axis == last_long_axis(each.tensor);
      };
      if (is_alone && has_own_lanes(reader) && has_own_lanes(stage) && !is_long_sum(reader, reduction_loops(reader))) {
        attach_to(reader, stage, StagePlan::Place::in_steps);
        continue;
      }
    }
    if (!is_contraction(stage)) continue;
    stage.tile = choose_tile(plan, stage);
    if (stage.tile && stage.tile->depth == 0) attach_in_tiles(stage);
  }
}

void choose_stages_in_rows(GraphPlan& plan, Rows size) {
  for (StagePlan& stage : std::views::reverse(plan.stages)) {
    const bool has_own_rows = !stage.tile && !stage.host && stage.place != StagePlan::Place::inlined;
    if (stage.is_free && has_own_rows && !is_in_step_with_others(stage)) attach_in_rows(stage, plan, size);
  }
}

}  // namespace taut::detail
