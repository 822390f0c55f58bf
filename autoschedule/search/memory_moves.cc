// The moves that change how the stage in focus is stored, and how its operands reach it.
#include "autoschedule/search/moves.h"
#include "schedule/loops.h"

namespace taut::detail {
namespace {

Axis some_rolled_loop(Variation& v, const StageData& stage) {
  return stage.leaves[v.one_of(rolled_loops(v, stage))].axis;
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
