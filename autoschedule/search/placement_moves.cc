// The moves that change where the stage in focus is computed.
#include <ranges>

#include "autoschedule/search/moves.h"

namespace taut::detail {
namespace {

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

// A stage that is computed for a strip of its host is computed for each tile along that strip instead, so that it stays
// in the nearest cache. The stages inside it, which may need the whole strip, stay where it was.
void feed_tiles(Variation& v) {
  const StageData* around = v.host_of(v.data());
  if (!around || !v.is_free(*around) || !v.data().formula.is<Formula::Map>()) throw NoSuchMove();
  const size_t fed = v.focus, host = around->number;
  size_t strip = v.stage(host).position_of(v.data().computed.value.loop).value_or(0);
  if (strip + 1 >= v.stage(host).leaves.size()) throw NoSuchMove();
  // A tall strip would push those stages out of the cache.
  if (v.extents_of(v.stage(host))[strip + 1] > v.lanes() && v.chance(0.7)) {
    const Stage consumer = v.s[v.stage(host).tensor()];
    consumer.split(consumer.loops()[++strip], v.lanes(), {}, {});
  }
  const std::vector<size_t> rolled = rolled_loops(v, v.stage(host));
  if (rolled.empty() || rolled.back() <= strip) throw NoSuchMove();
  std::vector<size_t> guests;
  for (const StageData* stage : v.s->in_order()) {
    if (v.host_of(*stage) == &v.data()) guests.push_back(stage->number);
  }
  const auto place = [&](size_t stage, size_t position) {
    v.focus = stage;
    unplace(v);
    const Stage consumer = v.s[v.stage(host).tensor()];
    v.handle().compute_at(consumer, consumer.loops()[position], {});
  };
  for (const size_t guest : guests) place(guest, strip);
  v.focus = host;
  std::vector<Axis> order = v.handle().loops();
  const auto tiles = order.begin() + static_cast<ptrdiff_t>(rolled.back());
  std::rotate(order.begin() + static_cast<ptrdiff_t>(strip) + 1, tiles, tiles + 1);
  v.handle().reorder(order, {});
  place(fed, strip + 1);
  fit_loops(v, {fed});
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

}  // namespace taut::detail
