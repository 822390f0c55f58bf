// A ring is one more dimension of a buffer, outside all others, which the loop around the stage steps through.
//
//   for o: P[j] of 9 elements      with ring_buffer(2) becomes      for o: P[o % 2 * 9 + j] of 18 elements
//
// The region itself stays as it is. lower/rings.cc then fills each copy early.
#include "bound/ring.h"

#include <fmt/format.h>

#include "runtime/limits.h"
#include "schedule/accelerator_primitives.h"

namespace taut::detail {
namespace {

// Each copy starts at the alignment of the stage's scope, in the buffers of all its results.
Expr elements_per_copy(const Realization& realization, const ScheduleData& schedule) {
  const auto scope = schedule.scopes.find(realization.stage->storage.scope);
  const int64_t alignment = scope == schedule.scopes.end() ? 1 : scope->second.value.alignment;
  int64_t multiple = 1;
  for (const DType type : realization.stage->definition->types) {
    multiple = std::max<int64_t>(multiple, alignment / byte_size(type));
  }
  return Facts().simplify(ceil_div(realization.region.elements, multiple) * multiple);
}

}  // namespace

void add_ring(Realization& realization, bool is_taken_whole, const ScheduleData& schedule) {
  const StageData& stage = *realization.stage;
  const LoopLevel& level = realization.computed;
  if (!level.nest || is_taken_whole) {
    refuse_ring(stage, fmt::format("{} is computed whole, for a reader that is", stage.name()), "drop this directive");
  }
  const Loop& loop = level.nest->loops[level.depth - 1];
  if (loop.role == Loop::Role::round) {
    refuse_ring(stage, "the rounds of a recurrence cannot overlap", "drop this directive");
  }
  if (is_concurrent(loop.kind)) {
    refuse_ring(stage, fmt::format("{} is {}, so no iteration comes next", level_name(level), kind_name(loop.kind)),
                fmt::format("split that loop, make the outer one parallel, and compute {} at the inner", stage.name()));
  }
  const int64_t copies = stage.storage.ring->value;
  const Expr stride = elements_per_copy(realization, schedule);
  if (stride.as_int().value_or(0) > max_tensor_elements / copies) {
    refuse_ring(stage, fmt::format("that is above the limit of {} elements", max_tensor_elements), "use fewer copies");
  }
  RegionData& region = realization.region;
  region.ring_offset = loop.variable % copies * stride;
  for (Expr& offset : region.offsets) offset = region.ring_offset + offset;
  region.elements = Facts().simplify(stride * copies);
  region.notes.push_back(fmt::format("is a ring of {} copies along {}", copies, level_name(level)));
}

}  // namespace taut::detail
