// Fills rings of shared memory while the threads compute. With three copies:
//
//   for o in 0..n:                       for o in 0..2: early P(o); commit
//     P(o)                 becomes       for o in 0..n:
//     C(o) = f(P(o))                       wait for all but 1
//                                          early P(o + 2); commit
//                                          C(o) = f(P(o))
//
// Each iteration commits a group, be it empty, so that the count is right. The one barrier that this needs comes after
// the wait: from then on all threads see P(o), and none still reads the copy that P(o + 2) takes.
#include "lower/gpu/nests.h"
#include "schedule/loops.h"

namespace taut::detail {
namespace {

const std::optional<Directed<int64_t>>& ring_of(const BodyPart& part) {
  static const std::optional<Directed<int64_t>> none;
  return part.stage ? part.stage->stage->storage.ring : none;
}

// A shifted tail copies some elements twice, which PTX leaves undefined for asynchronous copies.
bool may_be_early(const BodyPart& ring, const RingLoop& loop) {
  const StageData& stage = *ring.stage->stage;
  const auto is_its_source = [&](const BodyPart& part) { return reads_what_is_written(ring, part); };
  return stage.storage.scope == "shared" && stage.formula.is<Formula::Map>() && stage.attached.empty() &&
         stage.storage.paddings.empty() && !shifts_tails(stage) && effects_of(ring.stmt).has_gpu_threads &&
         std::ranges::none_of(loop.parts, is_its_source);
}

Stmt made_early(const Stmt& fill) {
  return rewrite_bottom_up(fill, [](const Stmt& stmt) {
    const auto* write = stmt.as<Store>();
    return write ? Store{write->targets, write->values, Store::Mode::early} : stmt;
  });
}

}  // namespace

std::optional<Stmt> fill_rings_asynchronously(const RingLoop& loop) {
  std::vector<Stmt> fills, present;
  int64_t lead = 0;
  for (const BodyPart& part : loop.parts) {
    const auto& ring = ring_of(part);
    (ring ? fills : present).push_back(part.stmt);
    if (!ring) continue;
    if (!may_be_early(part, loop) || (lead > 0 && lead != ring->value - 1)) return std::nullopt;
    lead = ring->value - 1;
  }
  const Expr& o = loop.variable;
  const Stmt fill = block({if_then(o < loop.extent, loop.guarded(made_early(block(fills)))), Sync{Sync::Kind::commit}});
  const Stmt body = block({Sync{Sync::Kind::wait, lead - 1}, substitute(fill, o, o + lead),
                           loop.guarded(block(std::move(present), loop.other_buffers))});
  return block({for_loop(o, integer(0), integer(lead), LoopKind::serial, fill),
                for_loop(o, integer(0), loop.extent, loop.kind, body)},
               loop.rings);
}

}  // namespace taut::detail
