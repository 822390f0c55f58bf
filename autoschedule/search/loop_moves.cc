// The moves that change the loops of the stage in focus. None checks that it is legal: bound inference does.
#include "autoschedule/search/moves.h"

namespace taut::detail {
namespace {

using P = Primitive;

// One `reorder` at the end takes the place of those before it, unless a later call rests on their order.
void move_to(Variation& v, size_t from, size_t to) {
  if (from == to) return;
  std::vector<Axis> order = v.handle().loops();
  const Axis moved = order[from];
  order.erase(order.begin() + static_cast<ptrdiff_t>(from));
  order.insert(order.begin() + static_cast<ptrdiff_t>(to), moved);
  v.handle().reorder(order, {});
  std::vector<size_t> needless;
  for (const size_t k : v.find([&](const Instruction& call) { return subject_of(call) == v.focus; })) {
    if (v.call(k).primitive == P::fuse || v.call(k).primitive == P::cache_write) break;
    if (v.call(k).primitive == P::reorder && k + 1 < v.s->instructions.size()) needless.push_back(k);
  }
  v.erase(needless);
}

int64_t nearby_factor(Variation& v, int64_t factor) {
  const int64_t lanes = v.lanes();
  const bool counts_lanes = factor % lanes == 0 && v.chance(0.85);
  const int64_t unit = counts_lanes ? lanes : 1, count = factor / unit;
  const int64_t step = count < 8 ? 1 : count / 4;
  const int64_t other = v.one_of({count * 2, count / 2, count + step, count - step, count + (2 * step), count * 4});
  if (other < 1 && counts_lanes) return lanes / 2;
  return other < 1 ? throw NoSuchMove() : other * unit;
}

bool has_factor(const Instruction& call) {
  return call.primitive == P::split || call.primitive == P::tile || call.primitive == P::pack;
}

}  // namespace

// The tiles of a product, of its reader and of its packed operand have equal factors, and mostly must keep them so.
void resize_tile(Variation& v) {
  const size_t own = v.one_of(v.find([&](const Instruction& c) { return has_factor(c) && subject_of(c) == v.focus; }));
  const auto factor = std::get<int64_t>(v.call(own).arguments[v.call(own).primitive == P::tile ? 3 + v.below(2) : 2]);
  const int64_t other = nearby_factor(v, factor);
  const size_t root = v.root_of(v.data()).number;
  const auto is_in_root = [&](const Instruction& call) {
    return has_factor(call) && v.root_of(v.stage(subject_of(call))).number == root;
  };
  v.edit(v.chance(0.7) ? v.find(is_in_root) : std::vector{own}, [&](Instruction& call) {
    for (Argument& argument : call.arguments) {
      if (auto* number = std::get_if<int64_t>(&argument); number && *number == factor) *number = other;
    }
  });
}

void flip_tail(Variation& v) {
  const auto is_split = [&](const Instruction& call) {
    return call.primitive == P::split && subject_of(call) == v.focus;
  };
  v.edit({v.one_of(v.find(is_split))}, [](Instruction& call) {
    Tail& tail = std::get<SplitOptions>(call.arguments.back()).tail;
    tail = tail == Tail::guard ? Tail::shift : Tail::guard;
  });
}

void move_loop(Variation& v) {
  with_threads_outside(v, [&] {
    const auto is_outside = [](const Leaf& leaf, int64_t /*extent*/) { return leaf.kind != LoopKind::vectorized; };
    const size_t from = some_loop(v, is_outside), to = some_loop(v, is_outside);
    if (from == to) throw NoSuchMove();
    move_to(v, from, to);
  });
}

// for i: for j    becomes    for j_outer: for i: for j_inner    or    for i_outer: for j: for i_inner
void block_loop(Variation& v) {
  with_threads_outside(v, [&] {
    const size_t k = some_loop(v, [](const Leaf& leaf, int64_t extent) { return is_plain(leaf) && extent > 3; });
    const int64_t extent = v.extents_of(v.data())[k];
    v.handle().split(v.handle().loops()[k], some_factor(v, extent, (extent + 1) / 2), {}, {});
    if (k > 0 && v.chance(0.6)) return move_to(v, k, v.below(k));
    move_to(v, k + 1, k + 1 + v.below(loops_outside_vector(v) - std::min(k + 1, loops_outside_vector(v))));
  });
}

// In its place, or jammed in just outside the vector, where the copies share their loads.
void unroll_loop(Variation& v) {
  with_threads_outside(v, [&] {
    size_t k = some_loop(v, [](const Leaf& leaf, int64_t /*extent*/) { return is_plain(leaf); });
    const int64_t extent = v.extents_of(v.data())[k];
    if (extent > most_unrolled_rows || (extent > 3 && v.chance(0.5))) {
      split_with_some_tail(v, v.data().leaves[k], extent, some_factor(v, extent, 8));
      ++k;
    }
    v.handle().unroll(v.handle().loops()[k], {});
    if (k < loops_outside_vector(v) && !v.data().leaves[k].reduces) move_to(v, k, loops_outside_vector(v) - 1);
  });
}

// Gives a vector to a stage that has none.
void widen_loop(Variation& v) {
  if (loops_outside_vector(v) < v.data().leaves.size()) throw NoSuchMove();
  with_threads_outside(v, [&] {
    const size_t k = some_loop(v, [](const Leaf& leaf, int64_t extent) { return is_plain(leaf) && extent > 3; });
    const int64_t width = v.lanes() * v.one_of({1, 1, 2, 4});
    v.handle().vectorize(split_with_some_tail(v, v.data().leaves[k], v.extents_of(v.data())[k], width).second, {});
    move_to(v, k + 1, v.data().leaves.size() - 1);
  });
}

void share_loop(Variation& v) {
  if (v.space.threads == 1 || v.host_of(v.data())) throw NoSuchMove();
  if (v.undo({P::parallel}) && v.chance(0.2)) return;
  const size_t k = some_loop(v, [](const Leaf& leaf, int64_t /*extent*/) { return is_plain(leaf) && !leaf.reduces; });
  const std::vector<Axis> loops = v.handle().loops();
  const bool fuses = k > 0 && v.chance(0.5);
  v.handle().parallel(fuses ? v.handle().fuse({loops[k - 1], loops[k]}, {}) : loops[k], {});
}

void drop_call(Variation& v) {
  constexpr std::array droppable{P::unroll,        P::prefetch,        P::store_at, P::store_root,
                                 P::storage_align, P::reorder_storage, P::keep_box, P::stream_stores,
                                 P::cache_read,    P::cache_write,     P::pack};
  v.erase({v.one_of(v.find([&](const Instruction& call) {
    return subject_of(call) == v.focus && std::ranges::count(droppable, call.primitive) > 0;
  }))});
}

// A dot-product instruction takes a few steps of a sum of narrow integers at once. They are unrolled around the vector,
// and the operand that the lanes run along is packed to hold them side by side.
void group_steps(Variation& v) {
  const size_t vector = loops_outside_vector(v);
  const bool sums_integers = v.data().formula.is<Formula::Reduction>() && v.data().definition->types[0] == DType::i32;
  if (!sums_integers || vector == v.data().leaves.size() || v.data().leaves[vector].reduces) throw NoSuchMove();
  v.undo({P::cache_read, P::pack});
  const int64_t members = v.space.target.instructions.dot_8bit && v.chance(0.7) ? 4 : 2;
  const size_t k = some_loop(v, [](const Leaf& leaf, int64_t /*extent*/) { return is_plain(leaf) && leaf.reduces; });
  v.handle().unroll(v.handle().split(v.handle().loops()[k], members, {}, {}).second, {});
  move_to(v, k + 1, loops_outside_vector(v) - 1);
  interleave_operand(v, members);
}

}  // namespace taut::detail
