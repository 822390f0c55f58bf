// The primitives that hand work to an intrinsic or a copy engine, or overlap it. They only record the request, and
// lower/tensorize.cc, lower/transfers.cc and lower/rings.cc act on it.
#include "schedule/accelerator_primitives.h"

#include <span>

#include "schedule/directive.h"
#include "schedule/loops.h"

namespace taut {
namespace detail {
namespace {

// The name of a stage that is computed or stored at one of these loops.
std::optional<std::string> attached_to(const ScheduleData& schedule, const StageData& host,
                                       std::span<const Leaf> loops) {
  const auto is_there = [&](const Placement& place) {
    return place.kind == Placement::Kind::at && place.stage == host.definition.get() &&
           std::ranges::any_of(loops, [&](const Leaf& leaf) { return leaf.axis.same_as(place.loop); });
  };
  if (host.attached.empty()) return std::nullopt;
  for (const StageData* stage : schedule.in_order()) {
    if (is_there(stage->computed.value)) return stage->name();
  }
  return std::nullopt;
}

void check_tensorized_loops_are_plain(const ScheduleData& schedule, const StageData& stage) {
  const Axis& axis = stage.tensorized->value.loop;
  const std::optional<size_t> first = stage.position_of(axis);
  if (!first) {
    refuse_tensorize(stage, fmt::format("{} is {}", axis.name(), fate_of(stage, axis).value_or("another stage's now")),
                     "call tensorize after the directives that make its loops");
  }
  for (size_t k = 0; k < stage.leaves.size(); ++k) {
    const Leaf& leaf = stage.leaves[k];
    const bool is_marked = leaf.kind != LoopKind::serial || !leaf.prefetches.empty();
    if (k < *first ? leaf.kind != LoopKind::vectorized : !is_marked) continue;
    refuse_tensorize(
        stage,
        fmt::format("{} {}, but the call takes the place of the innermost loops", leaf.axis.name(),
                    leaf.kind == LoopKind::serial ? "has a prefetch" : fmt::format("is {}", kind_name(leaf.kind))),
        "mark only the loops around the tile, and make none of them a vector");
  }
  if (const auto guest = attached_to(schedule, stage, std::span(stage.leaves).subspan(*first))) {
    refuse_tensorize(stage, *guest + " is computed inside the loops that the call replaces",
                     fmt::format("compute {} at a loop outside {}", *guest, axis.name()));
  }
}

void check_engine_replaces_all_loops(const ScheduleData& schedule, const StageData& stage) {
  if (!stage.formula.is<Formula::Map>() || stage.definition->types.size() != 1) {
    refuse_engine(stage, stage.name() + " is not a copy", "give the engine a cache_read");
  }
  if (stage.loops_changed) {
    refuse_engine(stage, fmt::format("line {} schedules loops that the engine replaces", stage.loops_changed->line()),
                  "drop one of the two");
  }
  if (const auto guest = attached_to(schedule, stage, stage.leaves)) {
    refuse_engine(stage, *guest + " is computed inside the loops that the engine replaces",
                  fmt::format("compute {} where {} is, or further out", *guest, stage.name()));
  }
}

void check_ring_has_a_loop(const StageData& stage) {
  if (stage.computed.value.kind != Placement::Kind::at) {
    refuse_ring(stage, stage.name() + " is computed only once, so there is nothing to fill ahead",
                "use compute_at to put it in a loop of its reader");
  }
  if (stage.stored) {
    refuse_ring(stage, fmt::format("line {} makes it a sliding window, which has one copy", stage.stored->where.line()),
                "drop one of the two");
  }
}

}  // namespace

void check_accelerator_directives(const ScheduleData& schedule, const StageData& stage) {
  if (stage.tensorized) check_tensorized_loops_are_plain(schedule, stage);
  if (stage.storage.engine) check_engine_replaces_all_loops(schedule, stage);
  if (stage.storage.ring) check_ring_has_a_loop(stage);
}

void refuse_tensorize(const StageData& stage, const std::string& cause, const std::string& hint,
                      const std::string& state) {
  const auto& [tile, where] = *stage.tensorized;
  refuse(where, {fmt::format("{}.tensorize({}, {}): {}", stage.name(), tile.loop.name(), tile.intrinsic.name(), cause),
                 state.empty() ? stage.describe_loops() : state, hint});
}

void refuse_engine(const StageData& stage, const std::string& cause, const std::string& hint) {
  const auto& [engine, where] = *stage.storage.engine;
  refuse(where, {fmt::format("{}.copy_with({}): {}", stage.name(), engine.name(), cause), "", hint});
}

void refuse_ring(const StageData& stage, const std::string& cause, const std::string& hint) {
  const auto& [copies, where] = *stage.storage.ring;
  refuse(where, {fmt::format("{}.ring_buffer({}): {}", stage.name(), copies, cause), "", hint});
}

}  // namespace detail

using namespace detail;

// for io, i in 0..16: B(io * 16 + i) = A(io * 16 + i) + 1    ->    for io: add_one(B + io * 16, A + io * 16)
Stage Stage::tensorize(const Axis& axis, const Intrinsic& intrinsic, Location where) const {
  const Directive directive(*this, Primitive::tensorize,
                            fmt::format("{}, {}", name_of(axis), intrinsic.defined() ? intrinsic.name() : "(null)"),
                            where);
  StageData& stage = directive.stage;
  if (!intrinsic.defined()) directive.refuse("the intrinsic is null", "assign to it first");
  directive.loop(axis);
  if (!stage.formula.is<Formula::Map>() && !stage.formula.is<Formula::Reduction>()) {
    directive.refuse("an intrinsic can only stand for an expression or a reduction", "drop this directive");
  }
  stage.tensorized = {{axis, intrinsic}, where};
  directive.record({directive.id(axis), IntrinsicName{intrinsic.name()}});
  return *this;
}

// for j: B(j) = A(o * 8 + j);  ... B ...    ->    start(B, A + o * 8);  ...;  wait(B);  ... B ...
Stage Stage::copy_with(const CopyEngine& engine, Location where) const {
  const Directive directive(*this, Primitive::copy_with, engine.defined() ? engine.name() : "(null)", where);
  if (!engine.defined()) directive.refuse("the engine is null", "assign to it first");
  directive.require_intermediate();
  directive.stage.storage.engine = {engine, where};
  directive.record({EngineName{engine.name()}});
  return *this;
}

// for o: { fill B(o);  read B(o) }    ->    fill B(0);  for o: { fill B(o + 1);  read B(o) }
Stage Stage::ring_buffer(int64_t copies, Location where) const {
  constexpr int64_t most_copies = 1024;
  const Directive directive(*this, Primitive::ring_buffer, fmt::to_string(copies), where);
  directive.require_intermediate();
  if (copies < 2 || copies > most_copies) {
    directive.refuse(fmt::format("a ring has from 2 to {} copies", most_copies), "use 2 for double buffering");
  }
  if (!directive.stage.formula.is_per_element()) {
    directive.refuse(directive.stage.name() + " is not made by compute", directive.hint_to_copy());
  }
  directive.stage.storage.ring = {copies, where};
  directive.record({copies});
  return *this;
}

}  // namespace taut
