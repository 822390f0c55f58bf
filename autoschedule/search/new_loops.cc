// The moves that give a stage loops from scratch, which small steps would not reach. They all have this form:
//
//   for tiles: for steps of the reduction: unrolled for row: vectorized for lane
#include <bit>

#include "autoschedule/search/moves.h"
#include "schedule/loops.h"

namespace taut::detail {
namespace {

// A last axis that does not fill a vector becomes one loop with the axis before it.
void fuse_short_rows(Variation& v) {
  const std::vector<int64_t> extents = v.extents_of(v.data());
  const size_t rank = v.data().formula.axes.size();
  if (!v.data().formula.is<Formula::Map>() || rank < 2 || extents[rank - 1] >= v.lanes() || v.chance(0.3)) return;
  const std::vector<Axis> loops = v.handle().loops();
  v.handle().fuse({loops[rank - 2], loops[rank - 1]}, {});
}

// Lanes along another axis than the last would scatter, unless the storage turns with them.
void store_along(Variation& v, size_t axis) {
  std::vector<Axis> order = v.data().formula.axes;
  if (v.data().has_fixed_storage() || v.data().storage.order || axis + 1 >= order.size()) return;
  std::rotate(order.begin() + static_cast<ptrdiff_t>(axis), order.begin() + static_cast<ptrdiff_t>(axis) + 1,
              order.end());
  v.handle().reorder_storage(order, {});
}

// Whether a third or more of some vector or unrolled loop would always be masked.
bool has_tile_beyond_region(const Variation& v) {
  const StageData& stage = v.data();
  const std::vector<int64_t> extents = v.extents_of(stage);
  for (size_t k = 0; k < extents.size(); ++k) {
    const std::vector<Axis> roots = roots_of(stage, stage.leaves[k].axis);
    if (is_rolled(stage.leaves[k].kind) || roots.size() > 1) continue;
    if (2 * extents[k] >= 3 * v.root_extents(stage).at(roots[0])->payload) return true;
  }
  return false;
}

// The loop that runs along the rows of a source whose columns the lanes run down. A square of those two transposes.
std::optional<size_t> loop_along_source(const Variation& v, const std::vector<size_t>& others, const Axis& lanes) {
  for (const Expr& read : find_all(v.data().formula.expressions(), Op::read)) {
    if (!uses(read, lanes) || uses(read->operands.back(), lanes)) continue;
    for (const size_t k : others) {
      if (uses(read->operands.back(), v.data().leaves[k].axis)) return k;
    }
  }
  return {};
}

// What was computed inside the stage goes to one of its new loops.
void draw_again(Variation& v, const LoopStyle& style) {
  std::vector<size_t> guests;
  for (const StageData* stage : v.s->in_order()) {
    if (v.host_of(*stage) == &v.data() && stage->number < v.s->graph_stages) guests.push_back(stage->number);
  }
  with_threads_outside(v, [&] {
    v.undo({Primitive::pack, Primitive::cache_read, Primitive::reorder_storage});
    undo_loops(v);
    draw_loops(v, style);
    if (guests.empty()) return;
    const size_t k = some_loop(v, [](const Leaf& leaf, int64_t /*extent*/) { return is_plain(leaf); });
    for (const size_t guest : guests) {
      if (!v.host_of(v.stage(guest))) v.s[v.stage(guest).tensor()].compute_at(v.handle(), v.handle().loops()[k], {});
    }
  });
}

}  // namespace

void draw_loops(Variation& v, const LoopStyle& style) {
  if (!style.lanes_along) fuse_short_rows(v);
  const std::vector<Leaf> leaves = v.data().leaves;
  const std::vector<int64_t> extents = v.extents_of(v.data());
  std::vector<size_t> own, reducing;
  for (size_t k = 0; k < leaves.size(); ++k) {
    if (extents[k] > 1) (leaves[k].reduces ? reducing : own).push_back(k);
  }
  if (own.empty() && reducing.empty()) return;
  size_t along =
      own.empty() || (!reducing.empty() && v.chance(style.is_plain ? 0.1 : 0.3)) ? reducing.back() : own.back();
  if (!style.is_plain && !own.empty() && v.chance(0.15)) along = v.one_of(own);
  along = style.lanes_along.value_or(along);
  std::erase(own, along);
  const bool sums_in_tiles = !leaves[along].reduces && !reducing.empty() && v.data().formula.is<Formula::Reduction>();
  if (!leaves[along].reduces && v.data().relations.empty() && v.data().formula.is_per_element()) store_along(v, along);

  std::vector<Axis> outer = v.handle().loops(), inner;
  const auto take_inner = [&](size_t k, int64_t factor) {
    const auto [rest, part] = split_with_some_tail(v, {outer[k], leaves[k].reduces}, extents[k], factor);
    outer[k] = rest;
    return inner.emplace_back(part);
  };
  int64_t vectors = style.is_plain ? v.one_of({1, 2}) : v.one_of({1, 1, 2, 2, 3, 4, 8});
  if (sums_in_tiles) vectors = own.empty() ? v.one_of({2, 4, 8}) : v.one_of({2, 2, 3});
  const std::optional<size_t> turned = reducing.empty() ? loop_along_source(v, own, leaves[along].axis) : std::nullopt;
  if (turned && v.chance(0.9)) {
    vectors = v.one_of({1, 1, 2});
    v.handle().unroll(take_inner(*turned, std::min({v.lanes(), most_unrolled_rows, extents[*turned]})), {});
  } else if (!own.empty() && (sums_in_tiles || v.chance(style.is_plain ? 0.2 : 0.7))) {
    const size_t across = v.chance(style.is_plain ? 0.9 : 0.6) ? own.back() : v.one_of(own);
    // A tile of sums takes three quarters of the registers.
    int64_t rows = some_factor(v, extents[across], 8);
    if (sums_in_tiles && (style.is_plain || v.chance(0.7))) rows = v.space.target.vector_registers * 3 / 4 / vectors;
    v.handle().unroll(take_inner(across, std::min(rows, extents[across])), {});
  }
  const auto whole = static_cast<int64_t>(std::bit_ceil<uint64_t>(extents[along]));
  v.handle().vectorize(take_inner(along, std::min(vectors * v.lanes(), whole)), {});

  // The steps go inside the tiles, or else just outside the loop that walks along a row. Those of a scan keep their
  // place.
  std::vector<Axis> order, steps;
  for (size_t k = 0; k < leaves.size(); ++k) {
    (leaves[k].reduces && !v.data().formula.is<Formula::Scan>() ? steps : order).push_back(outer[k]);
  }
  if (!style.is_plain && order.size() > 1 && v.chance(0.3)) std::swap(order.back(), order[v.below(order.size() - 1)]);
  const bool walks_rows = !style.is_plain && sums_in_tiles && v.chance(0.15);
  order.insert(order.end() - (walks_rows ? 1 : 0), steps.begin(), steps.end());
  order.insert(order.end(), inner.begin(), inner.end());
  if (!same(order, v.handle().loops())) v.handle().reorder(order, {});
  if (sums_in_tiles && extents[reducing.back()] <= 9 && v.chance(0.7)) v.handle().unroll(outer[reducing.back()], {});
}

void fit_loops(Variation& v, const std::vector<size_t>& moved) {
  v.infer_regions();
  const bool is_plain = v.chance(0.85);
  for (const size_t member : moved) {
    v.focus = member;
    if (v.data().attached.empty() && (!v.data().loops_changed || has_tile_beyond_region(v))) draw_again(v, {is_plain});
  }
}

void redraw_loops(Variation& v) { draw_again(v, {}); }

// All the stages inside a root take their lanes along one of its axes. No one of them would gain by that alone.
void turn_lanes(Variation& v) {
  const StageData& root = v.root_of(v.data());
  const size_t axis = v.below(root.formula.axes.size());
  const Expr extent = root.definition->shape[axis];
  std::vector<size_t> members;
  for (const StageData* stage : v.s->in_order()) {
    const Tuple& shape = stage->definition->shape;
    const bool has_axis = stage->formula.is_per_element() && axis < shape.size() && shape[axis].same_as(extent);
    const bool is_inside = v.host_of(*stage) && &v.root_of(*stage) == &root && stage->number < v.s->graph_stages;
    if (has_axis && is_inside && v.is_free(*stage)) members.push_back(stage->number);
  }
  if (members.size() < 2) throw NoSuchMove();
  for (const size_t member : members) {
    v.focus = member;
    draw_again(v, {.is_plain = true, .lanes_along = axis});
  }
}

}  // namespace taut::detail
