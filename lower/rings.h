#pragma once

#include <functional>
#include <vector>

#include "bound/plan.h"
#include "lower/ir.h"

namespace taut::detail {

// One statement of a loop's body: it computes a stage, waits for one, or is all the rest.
struct BodyPart {
  Stmt stmt;
  const Realization* stage = nullptr;
  bool is_wait = false;
};

bool reads_what_is_written(const BodyPart& reader, const BodyPart& writer);

// A loop in which some stages have a `ring_buffer`.
struct RingLoop {
  Expr variable, extent;
  LoopKind kind;
  std::vector<BodyPart> parts;
  std::vector<BufferRef> rings, other_buffers;  // Of the stages that are stored in it.
  std::function<Stmt(const Stmt&)> guarded;     // Puts a statement under the guards of an iteration.
  std::function<Stmt(const Stmt&)> finish_body;
};

Stmt fill_rings_ahead(const RingLoop& loop);

}  // namespace taut::detail
