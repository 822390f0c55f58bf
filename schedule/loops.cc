#include "schedule/loops.h"

#include <fmt/format.h>

#include <ranges>

namespace taut::detail {
namespace {

// The extents of the outer and the inner loop.
std::pair<Expr, Expr> split_extents(const Split& split, const Expr& extent) {
  const bool by_factor = split.by == Split::By::factor;
  if (const std::optional<int64_t> known = extent.as_int()) {
    const int64_t count = std::clamp<int64_t>(split.count, 1, std::max<int64_t>(*known, 1));
    const int64_t inner = by_factor ? count : std::max<int64_t>((*known + count - 1) / count, 1);
    return {ceil_div(extent, inner), integer(inner)};
  }
  const Expr other = ceil_div(extent, split.count);
  return by_factor ? std::pair(other, integer(split.count)) : std::pair(integer(split.count), other);
}

std::vector<Axis> inputs_of(const Relation& relation) {
  const auto* fuse = std::get_if<Fuse>(&relation);
  return fuse ? std::vector{fuse->outer, fuse->inner} : std::vector{std::get<Split>(relation).parent};
}

std::vector<Axis> outputs_of(const Relation& relation) {
  const auto* split = std::get_if<Split>(&relation);
  return split ? std::vector{split->outer, split->inner} : std::vector{std::get<Fuse>(relation).fused};
}

}  // namespace

LoopMeaning interpret_loops(const StageData& stage, ExprMap extents, const std::vector<Expr>& variables) {
  for (const Relation& relation : stage.relations) {
    if (const auto* split = std::get_if<Split>(&relation)) {
      std::tie(extents[split->outer], extents[split->inner]) = split_extents(*split, extents.at(split->parent));
    } else {
      const Fuse& fuse = std::get<Fuse>(relation);
      extents[fuse.fused] = extents.at(fuse.outer) * extents.at(fuse.inner);
    }
  }
  LoopMeaning meaning;
  ExprMap& values = meaning.values;
  for (size_t k = 0; k < stage.leaves.size(); ++k) {
    meaning.extents.push_back(extents.at(stage.leaves[k].axis));
    values[stage.leaves[k].axis] = variables[k];
  }
  for (const Relation& relation : std::views::reverse(stage.relations)) {
    if (const auto* split = std::get_if<Split>(&relation)) {
      const Expr& extent = extents.at(split->parent);
      const Expr& tile = extents.at(split->inner);
      Expr start = values.at(split->outer) * tile;
      if (split->tail == Tail::shift) start = max(min(start, extent - tile), 0);
      values[split->parent] = start + values.at(split->inner);
      meaning.tails.push_back({values[split->parent] < extent, split->parent});
    } else {
      const Fuse& fuse = std::get<Fuse>(relation);
      const Expr& row = extents.at(fuse.inner);
      values[fuse.outer] = values.at(fuse.fused) / row;
      values[fuse.inner] = values.at(fuse.fused) % row;
      meaning.tails.push_back({row > 0, fuse.inner});  // It follows from the loop, but not for the simplifier.
    }
  }
  return meaning;
}

std::vector<Axis> roots_of(const StageData& stage, const Axis& axis) {
  std::vector<Axis> roots{axis};
  for (const Relation& relation : std::views::reverse(stage.relations)) {
    const std::vector<Axis> outputs = outputs_of(relation);
    if (std::erase_if(roots, [&](const Axis& root) { return contains(outputs, root); }) == 0) continue;
    std::ranges::copy(inputs_of(relation), std::back_inserter(roots));
  }
  return roots;
}

size_t first_loop_of(const StageData& stage, const Axis& root) {
  const auto is_from_root = [&](const Leaf& leaf) { return contains(roots_of(stage, leaf.axis), root); };
  return std::ranges::find_if(stage.leaves, is_from_root) - stage.leaves.begin();
}

bool reduces(const StageData& stage, const Axis& axis) {
  return stage.leaves.at(first_loop_of(stage, roots_of(stage, axis).front())).reduces;
}

bool keeps_reduction_order(const StageData& stage) {
  std::vector<Axis> natural;
  for (const ReduceRange& range : stage.formula.ranges()) {
    if (reduces(stage, range.axis)) natural.push_back(range.axis);
  }
  for (const Relation& relation : stage.relations) {
    const std::vector<Axis> inputs = inputs_of(relation);
    if (!contains(natural, inputs[0])) continue;
    const auto run = std::ranges::search(natural, inputs, std::equal_to<Axis>{});
    if (run.empty()) return false;
    const std::vector<Axis> outputs = outputs_of(relation);
    natural.insert(natural.erase(run.begin(), run.end()), outputs.begin(), outputs.end());
  }
  std::vector<Axis> present;
  for (const Leaf& leaf : stage.leaves) {
    if (leaf.reduces) present.push_back(leaf.axis);
  }
  return same(natural, present);
}

bool shifts_tails(const StageData& stage) {
  return std::ranges::any_of(stage.relations, [](const Relation& relation) {
    const auto* split = std::get_if<Split>(&relation);
    return split && split->tail == Tail::shift;
  });
}

std::vector<Relation> take_reduction_relations(StageData& stage) {
  std::vector<Relation> taken;
  std::vector<Relation> left;
  for (const Relation& relation : stage.relations) {
    (reduces(stage, inputs_of(relation)[0]) ? taken : left).push_back(relation);
  }
  stage.relations = std::move(left);
  return taken;
}

std::optional<std::string> fate_of(const StageData& stage, const Axis& axis) {
  for (const Relation& relation : stage.relations) {
    if (!contains(inputs_of(relation), axis)) continue;
    const std::vector<Axis> outputs = outputs_of(relation);
    if (outputs.size() == 1) return fmt::format("already fused into {}", outputs[0].name());
    return fmt::format("already split into {} and {}", outputs[0].name(), outputs[1].name());
  }
  return std::nullopt;
}

}  // namespace taut::detail
