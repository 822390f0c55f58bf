// The moves that change where the stage in focus is computed, how it is stored, and how its operands reach it.
#include <ranges>

#include "autoschedule/search/moves.h"
#include "schedule/loops.h"

namespace taut::detail {
namespace {

// The positions of the loops of a stage at which another could be computed.
std::vector<size_t> rolled_loops(const Variation& v, const StageData& stage) {
  const std::vector<int64_t> extents = v.extents_of(stage);
  std::vector<size_t> positions;
  for (size_t k = 0; k < extents.size(); ++k) {
    if (extents[k] > 1 && is_rolled(stage.leaves[k].kind)) positions.push_back(k);
  }
  return positions;
}

Axis some_rolled_loop(Variation& v, const StageData& stage) {
  return stage.leaves[v.one_of(rolled_loops(v, stage))].axis;
}

// A stage with loops that reads this one, or one that that is computed in.
size_t some_host(Variation& v) {
  const StageData* host = &v.data();
  do {
    host = v.one_of(v.readers_of(*host));
  } while (host->is_inlined());
  while (v.host_of(*host) && v.chance(0.6)) host = v.host_of(*host);
  return v.is_free(*host) ? host->number : throw NoSuchMove();
}

void unplace(Variation& v) {
  v.undo({Primitive::compute_at, Primitive::compute_inline, Primitive::compute_root, Primitive::store_at,
          Primitive::store_root});
}

void inline_stage(Variation& v) {
  if (v.data().is_inlined() || !v.data().formula.is<Formula::Map>()) throw NoSuchMove();
  v.erase(v.find([&](const Instruction& call) {
    return subject_of(call) == v.focus && std::holds_alternative<StageId>(call.arguments[0]);
  }));
  v.handle().compute_inline({});
}

// The stage in focus, and as a rule those that belong with it: the others at its loop, or those at root that only it
// reads.
std::vector<size_t> with_companions(Variation& v) {
  std::vector<size_t> group{v.focus};
  if (v.data().is_inlined() || v.chance(0.4)) return group;
  const Placement& own = v.data().computed.value;
  for (const StageData* other : v.s->in_order()) {
    const Placement& place = other->computed.value;
    if (other == &v.data() || place.kind != own.kind || !v.is_free(*other) || v.is_constant(other->tensor())) continue;
    const bool belongs = own.kind == Placement::Kind::at
                             ? place.loop.same_as(own.loop)
                             : !other->is_output && contains(v.stored_sources(v.data()), other->tensor());
    if (belongs) group.push_back(other->number);
  }
  return group;
}

// The last axis of a source whose index moves with a loop of the stage in focus.
std::optional<int64_t> axis_along(const Variation& v, const Tensor& source, const Axis& loop) {
  const std::vector<Expr> roots = as_exprs(roots_of(v.data(), loop));
  std::optional<int64_t> axis;
  for (const Expr& read : find_all(v.data().formula.expressions(), Op::read)) {
    for (int d = 0; tensor_of(read).same_as(source) && d < source.rank(); ++d) {
      if (uses_any(indices_of(read)[d], roots)) axis = d;
    }
  }
  return axis;
}

// The loop of the vector of the stage in focus, and its lanes.
std::pair<Axis, int64_t> vector_of(const Variation& v) {
  const size_t k = loops_outside_vector(v);
  if (k == v.data().leaves.size()) throw NoSuchMove();
  return {v.data().leaves[k].axis, v.extents_of(v.data())[k]};
}

// A copy of a constant is made once, and any other inside a loop around its reader, which is in focus.
void place_copy(Variation& v, const Tensor& copy) {
  if (v.is_constant(copy)) return v.precomputed.push_back(copy);
  const StageData& host = v.host_of(v.data()) && v.chance(0.7) ? *v.host_of(v.data()) : v.data();
  if (!v.is_free(host)) throw NoSuchMove();
  const std::vector<size_t> loops = rolled_loops(v, host);
  if (loops.empty()) throw NoSuchMove();
  const Axis outermost = host.leaves[loops[0]].axis;
  v.s[copy].compute_at(v.s[host.tensor()], v.chance(0.6) ? outermost : some_rolled_loop(v, host), {});
}

}  // namespace

void move_stage(Variation& v) {
  if (v.data().is_output) throw NoSuchMove();
  if (v.chance(0.25) && !v.data().is_inlined()) return inline_stage(v);
  const bool goes_to_root = v.chance(0.15);
  const size_t host = v.host_of(v.data()) && v.chance(0.5) ? v.host_of(v.data())->number : some_host(v);
  const size_t position = v.one_of(rolled_loops(v, v.stage(host)));
  const bool slides = position > 0 && v.chance(0.3);
  const size_t outer = slides ? v.below(position) : 0;
  const std::vector<size_t> moved = with_companions(v);
  for (const size_t member : moved) {
    v.focus = member;
    unplace(v);
    if (!goes_to_root) {
      v.undo({Primitive::parallel, Primitive::stream_stores});
      const Stage consumer = v.s[v.stage(host).tensor()];
      v.handle().compute_at(consumer, consumer.loops()[position], {});
      if (slides) v.handle().store_at(consumer, consumer.loops()[outer], {});
    }
  }
  fit_loops(v, moved);
}

// Stages beside this one that lead only to it go inside one of its loops together, which may be a new loop over strips.
void take_in_producers(Variation& v) {
  const size_t host = v.focus, most = v.one_of({1, 2, 4, 16, 16});
  const Placement beside = v.data().computed.value;
  std::vector<size_t> taken;
  std::set<const StageData*> inside{&v.data()};
  const auto is_inside = [&](const StageData* stage) { return inside.contains(stage); };
  const std::vector<const StageData*> order = v.s->in_order();
  for (const StageData* stage : std::views::reverse(order)) {
    if (stage->is_output || !std::ranges::all_of(v.readers_of(*stage), is_inside)) continue;
    const Placement& place = stage->computed.value;
    const bool is_beside = place.kind == Placement::Kind::root || place.loop.same_as(beside.loop);
    if (stage->is_inlined() || is_inside(v.host_of(*stage))) {
      inside.insert(stage);
    } else if (is_beside && taken.size() < most && v.is_free(*stage) && !v.is_constant(stage->tensor())) {
      inside.insert(stage);
      taken.push_back(stage->number);
    }
  }
  if (taken.empty()) throw NoSuchMove();
  size_t position = 0;
  with_threads_outside(v, [&] {
    position = some_loop(v, [&](const Leaf& leaf, int64_t /*extent*/) { return is_plain(leaf); });
    const int64_t extent = v.extents_of(v.data())[position];
    if (extent >= 32 && v.chance(0.7)) {
      v.handle().split(v.handle().loops()[position], v.one_of({8, 16, 32, 64}), {}, {});
    }
  });
  const bool slides = position + 1 < v.data().leaves.size() && v.chance(0.4);
  for (const size_t member : taken) {
    v.focus = member;
    unplace(v);
    v.undo({Primitive::parallel, Primitive::stream_stores});
    const Stage consumer = v.s[v.stage(host).tensor()];
    v.handle().compute_at(consumer, consumer.loops()[position + (slides ? 1 : 0)], {});
    if (slides) v.handle().store_at(consumer, consumer.loops()[position], {});
  }
  fit_loops(v, taken);
}

void slide_window(Variation& v) {
  if (!v.host_of(v.data())) throw NoSuchMove();
  const size_t host = v.host_of(v.data())->number;
  const size_t outer = v.below(v.stage(host).position_of(v.data().computed.value.loop).value_or(0));
  for (const size_t member : with_companions(v)) {
    v.focus = member;
    v.undo({Primitive::store_at, Primitive::store_root});
    v.handle().store_at(v.s[v.stage(host).tensor()], v.stage(host).leaves[outer].axis, {});
  }
}

void change_layout(Variation& v) {
  if (v.data().is_output) {
    if (v.space.is_unit || v.data().storage.streamed) throw NoSuchMove();
    v.handle().stream_stores({});
    return;
  }
  const size_t rank = v.data().formula.axes.size();
  if (rank < 2 || v.chance(0.2)) {
    if (!v.undo({Primitive::keep_box})) v.handle().keep_box({});
  } else if (v.chance(0.6)) {
    // Rows start at a vector, or at an odd number of lines, which spreads them over the sets of the cache.
    v.undo({Primitive::storage_align});
    const int64_t line = v.space.target.caches.line_bytes / byte_size(v.data().definition->types[0]);
    const bool spreads = v.chance(0.5);
    const Axis rows = v.data().formula.axes[v.data().storage_order()[rank - 2]];
    v.handle().storage_align(rows, spreads ? 2 * line : v.lanes(), spreads ? line : 0, {});
  } else {
    v.undo({Primitive::reorder_storage});
    std::vector<Axis> order = v.data().formula.axes;
    const size_t first = v.below(rank - 1);
    std::swap(order[first], order[first + 1 + v.below(rank - 1 - first)]);
    v.handle().reorder_storage(order, {});
  }
}

void change_prefetch(Variation& v) {
  if (v.chance(0.6)) v.undo({Primitive::prefetch});
  std::vector<Tensor> sources = v.stored_sources(v.data());
  std::erase_if(sources, [&](const Tensor& source) { return v.host_of(v.s->stage_of(source)) != nullptr; });
  const std::vector<size_t> loops = rolled_loops(v, v.data());
  const size_t position = !loops.empty() && v.chance(0.6) ? loops.back() : v.one_of(loops);
  const int64_t whole_loop = v.extents_of(v.data())[position] + 1;  // That reaches into the next row.
  const int64_t distance =
      position == loops.back() ? v.one_of({2, 4, 8, 16, 32, 64, whole_loop}) : v.one_of({1, 1, 2, 4});
  v.handle().prefetch(v.one_of(sources), v.data().leaves[position].axis, distance, {});
}

// In panels as wide as the stage's vector, or else as it is.
void copy_operand(Variation& v) {
  const Tensor reader = v.data().tensor(), source = v.one_of(v.data().formula.sources());
  if (source.rank() < 2 || v.s->stage_of(source).number >= v.s->graph_stages) throw NoSuchMove();
  const auto [lane, width] = vector_of(v);
  const std::optional<int64_t> axis = axis_along(v, source, lane);
  if (v.is_constant(source) && !axis) throw NoSuchMove();
  const Tensor copy = axis && (v.is_constant(source) || v.chance(0.6))
                          ? v.s.pack(source, source.axis(*axis), width, {reader}, {})
                          : v.s.cache_read(source, "near", {reader}, {});
  place_copy(v, copy);
  if (v.is_constant(copy)) return;
  v.focus = v.s->stage_of(copy).number;
  draw_loops(v, {.is_plain = v.chance(0.7)});
}

// B(k, j)    becomes    B(k / members, j / width, j % width, k % members)
void interleave_operand(Variation& v, int64_t members) {
  const Tensor reader = v.data().tensor();
  const auto [lane, width] = vector_of(v);
  const Axis step = v.data().leaves[loops_outside_vector(v) - 1].axis;
  for (const Tensor& source : v.data().formula.sources()) {
    const std::optional<int64_t> across = axis_along(v, source, lane), down = axis_along(v, source, step);
    if (!across || !down || across == down) continue;
    const Tensor panels = v.s.pack(source, source.axis(*across), width, {reader}, {});
    const Tensor groups = v.s.pack(panels, panels.axis(*down + (*down < *across ? 1 : 0)), members, {reader}, {});
    const Axis column = groups.axis(groups.rank() - 2), member = groups.axis(groups.rank() - 1);
    v.s[panels].compute_inline({});
    v.s[groups].reorder({member, column}, {}).unroll(member, {}).vectorize(column, {});
    if (!v.is_constant(groups)) v.s[groups].reorder_storage({groups.axis(1), groups.axis(0)}, {});
    place_copy(v, groups);
  }
}

// The stage computes blocks in the cache, and copies each out in whole rows.
void copy_result(Variation& v) {
  const Tensor tensor = v.data().tensor();
  if (v.host_of(v.data()) || !v.data().attached.empty() || !v.data().caches.empty() || tensor.rank() < 2) {
    throw NoSuchMove();
  }
  const bool was_shared = v.undo({Primitive::parallel});
  undo_loops(v);
  const Tensor block = v.s.cache_write(tensor, "block", {});
  const int64_t rows = v.one_of({8, 16, 32, 64, 128}), columns = v.lanes() * v.one_of({2, 4, 8, 16, 32});
  auto [outer, inner, row, column] =
      v.handle().tile(tensor.axis(tensor.rank() - 2), tensor.axis(tensor.rank() - 1), rows, columns, {}, {});
  if (v.chance(0.5)) {
    std::swap(outer, inner);
    v.handle().reorder({outer, inner}, {});
  }
  v.handle().vectorize(v.handle().split(column, 2 * v.lanes(), {}, {}).second, {});
  if (was_shared) v.handle().parallel(outer, {});
  v.s[block].compute_at(v.handle(), inner, {});
  v.focus = v.s->stage_of(block).number;
  draw_loops(v, {});
}

}  // namespace taut::detail
