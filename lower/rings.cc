// Moves the producer of each ring ahead of its readers, by one iteration less than it has copies. This is software
// pipelining. With two copies, and an engine that fills them:
//
//   for o in 0..n:                           start P(0)
//     start P(o)                             for o in 0..n:
//     wait P(o)                 becomes        if o + 1 < n: start P(o + 1)
//     C(o) = f(P(o))                           wait P(o)
//                                              C(o) = f(P(o))
//
// P(o + 1) takes the copy that held P(o - 1), whose readers are done. A ring may read another that is as far ahead.
#include "lower/rings.h"

#include <fmt/format.h>

#include "lower/gpu/nests.h"
#include "lower/visit.h"
#include "schedule/accelerator_primitives.h"

namespace taut::detail {
namespace {

// How many iterations early a part runs. A wait is as late as its readers allow.
int64_t lead_of(const BodyPart& part, const std::vector<BodyPart>& parts) {
  if (!part.stage || !part.stage->stage->storage.ring) return 0;
  if (!part.is_wait) return part.stage->stage->storage.ring->value - 1;
  int64_t lead = 0;
  for (const BodyPart& reader : parts) {
    if (!reader.is_wait && reads_what_is_written(reader, part)) lead = std::max(lead, lead_of(reader, parts));
  }
  return lead;
}

void check_sources_are_ready(const BodyPart& ring, int64_t lead, const std::vector<BodyPart>& parts) {
  const StageData& stage = *ring.stage->stage;
  for (const BodyPart& writer : parts) {
    if (&writer == &ring || writer.is_wait || !reads_what_is_written(ring, writer)) continue;
    if (lead_of(writer, parts) >= lead) continue;
    if (!writer.stage) refuse_ring(stage, "it reads what earlier iterations of its loop write", "drop this directive");
    const std::string& source = writer.stage->stage->name();
    refuse_ring(stage, fmt::format("it reads {}, which the same loop has not made that early", source),
                fmt::format("give {} a ring_buffer of at least {}, or compute it further out", source, lead + 1));
  }
}

}  // namespace

bool reads_what_is_written(const BodyPart& reader, const BodyPart& writer) {
  const std::vector<BufferRef>& written = effects_of(writer.stmt).writes;
  return std::ranges::find_first_of(effects_of(reader.stmt).reads, written) != effects_of(reader.stmt).reads.end();
}

Stmt fill_rings_ahead(const RingLoop& loop) {
  if (const std::optional<Stmt> overlapped = fill_rings_asynchronously(loop)) return *overlapped;
  std::vector<Stmt> prologue, body, present;
  for (const BodyPart& part : loop.parts) {
    const int64_t lead = lead_of(part, loop.parts);
    if (lead == 0) {
      present.push_back(part.stmt);
      continue;
    }
    if (!part.is_wait) check_sources_are_ready(part, lead, loop.parts);
    std::vector<BufferRef> own = loop.other_buffers;
    std::erase_if(
        own, [&](const BufferRef& buffer) { return std::ranges::count(effects_of(part.stmt).writes, buffer) == 0; });
    const Stmt early = loop.guarded(block({part.stmt}, std::move(own)));
    prologue.push_back(for_loop(loop.variable, integer(0), min(loop.extent, lead), LoopKind::serial, early));
    body.push_back(if_then(loop.variable + lead < loop.extent, substitute(early, loop.variable, loop.variable + lead)));
  }
  body.push_back(loop.guarded(block(std::move(present), loop.other_buffers)));
  prologue.push_back(for_loop(loop.variable, integer(0), loop.extent, loop.kind, loop.finish_body(block(body))));
  return block(std::move(prologue), loop.rings);
}

}  // namespace taut::detail
