// The small random choices that several moves make.
#include <bit>

#include "autoschedule/search/moves.h"

namespace taut::detail {
namespace {

// Threads take the outermost loop with enough iterations, or else the longest.
void share_outermost(Variation& v) {
  const std::vector<int64_t> extents = v.extents_of(v.data());
  std::vector<int64_t> tasks;
  for (size_t k = 0; k < extents.size() && !v.data().leaves[k].reduces && v.data().leaves[k].kind == LoopKind::serial;
       ++k) {
    tasks.push_back(std::min<int64_t>(extents[k], 8));
  }
  if (!tasks.empty()) v.handle().parallel(v.data().leaves[std::ranges::max_element(tasks) - tasks.begin()].axis, {});
}

}  // namespace

size_t some_loop(Variation& v, const std::function<bool(const Leaf&, int64_t)>& test) {
  const std::vector<int64_t> extents = v.extents_of(v.data());
  std::vector<size_t> positions;
  for (size_t k = 0; k < extents.size(); ++k) {
    if (extents[k] > 1 && test(v.data().leaves[k], extents[k])) positions.push_back(k);
  }
  return v.one_of(positions);
}

std::vector<size_t> rolled_loops(const Variation& v, const StageData& stage) {
  const std::vector<int64_t> extents = v.extents_of(stage);
  std::vector<size_t> positions;
  for (size_t k = 0; k < extents.size(); ++k) {
    if (extents[k] > 1 && is_rolled(stage.leaves[k].kind)) positions.push_back(k);
  }
  return positions;
}

size_t loops_outside_vector(const Variation& v) {
  const std::vector<Leaf>& leaves = v.data().leaves;
  return std::ranges::find(leaves, LoopKind::vectorized, &Leaf::kind) - leaves.begin();
}

void with_threads_outside(Variation& v, const std::function<void()>& change) {
  const bool was_shared = v.undo({Primitive::parallel});
  change();
  if (was_shared) share_outermost(v);
}

void undo_loops(Variation& v) {
  using enum Primitive;
  v.undo({split, split_parts, tile, fuse, reorder, vectorize, unroll, prefetch});
}

int64_t some_factor(Variation& v, int64_t extent, int64_t most) {
  const bool must_divide = v.chance(0.7);
  std::vector<int64_t> factors, round_ones;
  for (int64_t factor = 2; factor <= std::min({most, extent, int64_t{1024}}); ++factor) {
    if (must_divide && extent % factor == 0) factors.push_back(factor);
    if (std::has_single_bit<uint64_t>(factor % 3 == 0 ? factor / 3 : factor)) round_ones.push_back(factor);
  }
  return v.one_of(factors.empty() ? round_ones : factors);
}

std::pair<Axis, Axis> split_with_some_tail(Variation& v, const Leaf& leaf, int64_t extent, int64_t factor) {
  const bool shifts =
      !leaf.reduces && extent > factor && extent % factor != 0 && v.data().formula.is<Formula::Map>() && v.chance(0.5);
  return v.handle().split(Axis(leaf.axis), factor, {shifts ? Tail::shift : Tail::guard}, {});
}

}  // namespace taut::detail
