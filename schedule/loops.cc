#include "schedule/loops.h"

#include <fmt/format.h>

#include <ranges>

#include "runtime/exhaustive.h"

namespace taut::detail {
namespace {

// The extents of the outer and the inner loop. A constant extent trims them, so that no tile is longer than the loop
// and none is empty: 5 split by 8 is 1 x 5, and 9 split into 4 parts is 3 x 3.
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

// The axes that a relation uses up, and those that it makes.
std::vector<Axis> inputs_of(const Relation& relation) {
  return match(
      relation, [](const Split& split) { return std::vector{split.parent}; },
      [](const Fuse& fuse) { return std::vector{fuse.outer, fuse.inner}; });
}

std::vector<Axis> outputs_of(const Relation& relation) {
  return match(
      relation, [](const Split& split) { return std::vector{split.outer, split.inner}; },
      [](const Fuse& fuse) { return std::vector{fuse.fused}; });
}

// Adds the extent of each axis that the relations make to those of the roots.
void pass_extents_down(const std::vector<Relation>& relations, ExprMap& extents) {
  for (const Relation& relation : relations) {
    match(
        relation,
        [&](const Split& split) {
          std::tie(extents[split.outer], extents[split.inner]) = split_extents(split, extents.at(split.parent));
        },
        [&](const Fuse& fuse) { extents[fuse.fused] = extents.at(fuse.outer) * extents.at(fuse.inner); });
  }
}

// Adds the value of each axis that the relations use up to those of the leaves.
void pass_values_up(const std::vector<Relation>& relations, const ExprMap& extents, LoopMeaning& meaning) {
  ExprMap& values = meaning.values;
  const auto undo_split = [&](const Split& split) {
    const Expr& extent = extents.at(split.parent);
    const Expr& tile = extents.at(split.inner);
    Expr start = values.at(split.outer) * tile;
    if (split.tail == Tail::shift) start = max(min(start, extent - tile), 0);
    values[split.parent] = start + values.at(split.inner);
    meaning.tails.push_back({values[split.parent] < extent, split.parent});
  };
  const auto undo_fuse = [&](const Fuse& fuse) {
    const Expr& row = extents.at(fuse.inner);
    values[fuse.outer] = values.at(fuse.fused) / row;
    values[fuse.inner] = values.at(fuse.fused) % row;
    meaning.tails.push_back({row > 0, fuse.inner});  // It follows from the loop, but not for the simplifier.
  };
  for (const Relation& relation : std::views::reverse(relations)) match(relation, undo_split, undo_fuse);
}

}  // namespace

LoopMeaning interpret_loops(const StageData& stage, ExprMap extents, const std::vector<Expr>& variables) {
  pass_extents_down(stage.relations, extents);
  LoopMeaning meaning;
  for (size_t k = 0; k < stage.leaves.size(); ++k) {
    meaning.extents.push_back(extents.at(stage.leaves[k].axis));
    meaning.values[stage.leaves[k].axis] = variables[k];
  }
  pass_values_up(stage.relations, extents, meaning);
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

// Makes the same splits and fuses again without any reorder, and sees whether that gives the present loops.
bool keeps_reduction_order(const StageData& stage) {
  std::vector<Axis> natural;
  for (const Axis& axis : stage.formula.reduction_axes()) {
    if (reduces(stage, axis)) natural.push_back(axis);
  }
  for (const Relation& relation : stage.relations) {
    const std::vector<Axis> inputs = inputs_of(relation);
    if (!contains(natural, inputs[0])) continue;
    const auto run = std::ranges::search(natural, inputs, std::equal_to<Axis>{});
    if (run.empty()) return false;  // It fused loops that had been moved together.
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
