// Each nest becomes its loops. Inside each loop come its guards, the stages that are attached there, and the next loop.
// For C(i) = P(i) + P(i + 1) of 30 elements, with i split by 8 and P computed at the outer loop:
//
//   for o in 0..4:
//     f32 P[9]
//     for j in 0..9: if 8 * o + j < 31: P[j] = ...
//     for k in 0..8: if 8 * o + k < 30: C[8 * o + k] = P[k] + P[k + 1]
//
// Nothing is optimized here. Every loop has its full extent, and the passes turn the guards into bounds.
#include "lower/statements.h"

#include <fmt/format.h>

#include <ranges>

#include "lower/gpu/nests.h"
#include "lower/prefetch.h"
#include "runtime/refuse.h"

namespace taut::detail {
namespace {

// Fills what lies past the last element along each padded axis.
Stmt fill_padding(const Realization& realization, const std::vector<BufferRef>& buffers) {
  const StageData& stage = *realization.stage;
  const RegionData& region = realization.region;
  std::vector<Stmt> fills;
  for (const auto& [axis, padding] : stage.storage.paddings) {
    const Dim& dim = *std::ranges::find(region.runs[0].dims, axis, &Dim::axis);
    Expr used = min(dim.size, stage.definition->shape[axis] - dim.origin);
    if (dim.last.defined()) used = min(used, dim.last + 1 - dim.origin);
    std::vector<Expr> positions;
    Expr offset = region.ring_offset;
    for (const Expr& stride : region.strides) {
      positions.push_back(new_variable(fmt::format("pad{}", positions.size())));
      offset = offset + (positions.back() * stride);
    }
    Store fill;
    for (const BufferRef& buffer : buffers) {
      fill.targets.push_back(load(buffer, offset));
      fill.values.push_back(convert(buffer->type, padding.value.fill));
    }
    Stmt body = If{used <= positions[axis], fill};
    const std::vector<int> order = stage.storage_order();
    for (const int d : std::views::reverse(order)) {
      body = for_loop(positions[d], integer(0), region.extents[d], LoopKind::serial, body);
    }
    fills.push_back(body);
  }
  return block(std::move(fills));
}

// Whether threads of a GPU take values into one element.
bool has_racing_updates(const Nest& nest) {
  const auto races = [](const Leaf& leaf) { return leaf.reduces && is_on_gpu(leaf.kind); };
  return std::ranges::any_of(nest.realization->stage->leaves, races);
}

// No directive can name the loops that copy a scatter's base.
bool copies_base_outside_gpu_loops(const Nest& nest) {
  const auto is_round = [](const Loop& loop) { return loop.role == Loop::Role::round; };
  return nest.realization->stage->formula.is<Formula::Scatter>() &&
         std::ranges::all_of(nest.realization->around.loops, is_round);
}

}  // namespace

StatementBuilder::StatementBuilder(const Plan& plan, const BufferMap& buffers, LoopProgram& program)
    : plan_(plan),
      buffers_(buffers),
      target_(program.target),
      is_checked_(program.is_checked),
      routines_(program.routines) {
  for (const StageData* stage : plan.order) {
    if (stage->is_input() || stage->is_inlined()) continue;
    const bool is_computed = !stage->formula.is<Formula::States>();
    if (is_computed) {
      numbers_[stage] = static_cast<int>(program.stages.size());
      program.stages.push_back({stage->name(), stage->definition->where, stage->formula.is<Formula::Reduction>()});
    }
    for (const Realization* realization : plan.realized.at(stage->definition.get())) {
      if (realization->region.runs.empty()) continue;
      if (is_computed) {
        attached_[{realization->computed.nest, realization->computed.depth}].computed.push_back(realization);
      }
      attached_[{realization->stored.nest, realization->stored.depth}].stored.push_back(realization);
    }
  }
}

// Each wait comes as late as it can, so that transfers overlap one another and the stages between.
std::vector<BodyPart> StatementBuilder::parts_at(const LoopLevel& level, const Stmt& rest) const {
  std::vector<BodyPart> parts, waits;
  const auto append = [&](BodyPart part) {
    const auto can_stay = [&](const BodyPart& wait) {
      return part.stage && !reads_what_is_written(part, wait) && !reads_what_is_written(wait, part);
    };
    const auto due = std::ranges::stable_partition(waits, can_stay);
    parts.insert(parts.end(), due.begin(), due.end());
    waits.erase(due.begin(), due.end());
    parts.push_back(std::move(part));
  };
  for (const Realization* realization : attached_.at({level.nest, level.depth}).computed) {
    const auto [work, wait] = produce(*realization);
    append({work, realization});
    if (!wait.empty()) waits.push_back({wait, realization, true});
  }
  append({rest});
  return parts;
}

std::vector<BufferRef> StatementBuilder::buffers_at(const LoopLevel& level, Stored how) const {
  std::vector<BufferRef> buffers;
  const auto here = attached_.find({level.nest, level.depth});
  if (here == attached_.end()) return buffers;
  for (const Realization* realization : here->second.stored) {
    if (realization->stage->storage.ring.has_value() != (how == Stored::in_rings)) continue;
    std::ranges::copy(buffers_.own_buffers(*realization), std::back_inserter(buffers));
  }
  return buffers;
}

Stmt StatementBuilder::at_level(const LoopLevel& level, const Stmt& rest) const {
  if (!attached_.contains({level.nest, level.depth})) return rest;
  std::vector<Stmt> statements;
  for (const BodyPart& part : parts_at(level, rest)) statements.push_back(part.stmt);
  return block(std::move(statements), buffers_at(level, Stored::singly));
}

StatementBuilder::Transfers StatementBuilder::produce(const Realization& realization) const {
  const StageData& stage = *realization.stage;
  const bool is_whole_call = stage.formula.is<Formula::Extern>() && !stage.formula.takes_windows();
  std::vector<Stmt> work{is_whole_call ? call_on_whole_arrays(realization)
                                       : fill_padding(realization, buffers_.of(realization))};
  std::vector<Stmt> waits;
  for (const Nest& nest : realization.nests) {
    const Transfers own =
        stage.storage.engine ? transfers(nest) : Transfers{guarded(nest, 0, Guards::all, nest_body(nest))};
    work.push_back(own.start);
    waits.push_back(own.wait);
  }
  const auto marked = [&](const Stmt& body) { return folded(Produce{numbers_.at(&stage), body}); };
  return {marked(block(std::move(work))), marked(block(std::move(waits)))};
}

Stmt StatementBuilder::nest_body(const Nest& nest) const {
  switch (nest.kind) {
    case Nest::Kind::map:
      if (const auto first = tensorized_loop(nest)) {
        return loops(nest, 0, *first, intrinsic_call(nest, *first, elements(nest)[0]));
      }
      if (target_.device != Device::cpu && copies_base_outside_gpu_loops(nest)) {
        return spread_over_gpu(loops(nest, 0, nest.loops.size(), write_results(nest, values(nest))));
      }
      return loops(nest, 0, nest.loops.size(), write_results(nest, values(nest)));
    case Nest::Kind::reduction:
      if (nest.realization->stage->uses_tensor_cores()) return lower_on_tensor_cores(nest, *this);
      return has_racing_updates(nest) ? lower_across_threads(nest, *this) : lower_reduction(nest, *this);
    case Nest::Kind::scan: return lower_scan(nest, *this);
    case Nest::Kind::scatter: {  // The element that an update lands on is the combiner's state.
      const std::vector<Expr> targets = elements(nest);
      const Store update{targets, substitution(pair_up(nest.combiner.state, targets))(values(nest)),
                         has_racing_updates(nest) ? Store::Mode::atomic : Store::Mode::plain};
      return loops(nest, 0, nest.loops.size(), update);
    }
    case Nest::Kind::call: return call_on_windows(nest);
    case Nest::Kind::rounds: return rounds(nest);
  }
  unreachable();
}

// Only a recurrence that may stop early has readers for the number of its rounds.
Stmt StatementBuilder::rounds(const Nest& nest) const {
  const Loop& loop = nest.loops[0];
  const bool may_stop = nest.realization->stage->formula.as<Formula::Recurrence>()->may_stop();
  const auto note = [&](const Expr& rounds_run) { return may_stop ? store(elements(nest)[0], rounds_run) : Stmt(); };
  const Stmt body = at_level({&nest, 1}, block({note(loop.variable + 1), count(nest)}));
  return block({note(integer(0)), folded(Rounds{loop.variable, loop.extent, values(nest)[0], body})});
}

Stmt StatementBuilder::call(Routine routine, std::vector<StridedWindow> inputs, std::vector<StridedWindow> outputs,
                            CallRoutine::Timing timing) const {
  for (const std::vector<StridedWindow>* windows : {&inputs, &outputs}) {
    for (const StridedWindow& window : *windows) {
      routine.operands.push_back({window.buffer->type, window.extents.size()});
    }
  }
  routines_.push_back(std::move(routine));
  return CallRoutine{routines_.size() - 1, std::move(inputs), std::move(outputs), timing};
}

Stmt StatementBuilder::guarded(const Nest& nest, size_t depth, Guards which, Stmt body) const {
  for (const Guard& guard : std::views::reverse(nest.guards)) {
    if (guard.depth != depth || (guard.reduces && which == Guards::spatial)) continue;
    body = if_then(buffers_.in_control(nest, guard.condition), body);
  }
  return body;
}

Stmt StatementBuilder::with_prefetches(const Nest& nest, const Loop& loop, Stmt body) const {
  const StageData& stage = *nest.realization->stage;
  const std::optional<size_t> position = stage.position_of(loop.axis);
  if (!position) return body;
  for (const auto& [ahead, where] : stage.leaves[*position].prefetches) {
    std::vector<BufferRef> buffers;
    if (const auto stored = plan_.realized.find(ahead.source.shared().get()); stored != plan_.realized.end()) {
      for (const Realization* source : stored->second) {
        buffers.push_back(buffers_.of(*source)[ahead.source.result()]);
      }
    }
    const Stmt fetching =
        loop.kind == LoopKind::vectorized ? body : add_prefetches(body, loop.variable, ahead.distance, buffers);
    // What its readers need may leave the loop one iteration, or none.
    if (fetching.same_as(body) && loop.extent.as_int().value_or(2) > 1 && !body.empty()) {
      refuse(
          where,
          {fmt::format(
               "{0}.prefetch({1}, {2}): no later iteration of {2} reads another part of {1} that is already in memory",
               stage.name(), ahead.source.name(), loop.axis.name()),
           stage.describe_loops(),
           "name a tensor that is stored outside a loop, not a vectorized one, which moves through it"});
    }
    if (!is_checked_) body = fetching;  // A check would trap the early read of an index.
  }
  return body;
}

Stmt StatementBuilder::loop_at(const Nest& nest, size_t depth, const Stmt& rest) const {
  const LoopLevel level{&nest, depth};
  const Loop& loop = nest.loops[depth - 1];
  const Expr extent = buffers_.in_control(nest, loop.extent);
  const auto with_guards = [&](const Stmt& body) { return guarded(nest, depth, Guards::all, body); };
  const auto prefetching = [&](const Stmt& body) { return with_prefetches(nest, loop, body); };
  if (std::vector<BufferRef> rings = buffers_at(level, Stored::in_rings); !rings.empty()) {
    return fill_rings_ahead({loop.variable, extent, loop.kind, parts_at(level, rest), std::move(rings),
                             buffers_at(level, Stored::singly), with_guards, prefetching});
  }
  return for_loop(loop.variable, integer(0), extent, loop.kind, with_guards(prefetching(at_level(level, rest))));
}

Stmt StatementBuilder::loops(const Nest& nest, size_t first, size_t end, Stmt body) const {
  for (size_t depth = end; depth > first; --depth) body = loop_at(nest, depth, body);
  return body;
}

Stmt StatementBuilder::spatial_loops(const Nest& nest, size_t first, Stmt body) const {
  return some_loops(nest, [&](size_t k) { return k >= first && !nest.loops[k].reduces(); }, std::move(body));
}

Stmt StatementBuilder::some_loops(const Nest& nest, const std::function<bool(size_t)>& is_wanted, Stmt body) const {
  for (size_t depth = nest.loops.size(); depth > 0; --depth) {
    if (!is_wanted(depth - 1)) continue;
    const Loop& loop = nest.loops[depth - 1];
    body = for_loop(loop.variable, integer(0), loop.extent, loop.kind, guarded(nest, depth, Guards::spatial, body));
  }
  return body;
}

std::vector<Expr> StatementBuilder::elements(const Nest& nest) const {
  const Expr offset = buffers_.in_body(nest, {nest.offset})[0];
  std::vector<Expr> targets;
  for (int result = 0; result < std::ssize(buffers_.of(*nest.realization)); ++result) {
    targets.push_back(buffers_.element(*nest.realization, result, offset));
  }
  return targets;
}

std::vector<Expr> StatementBuilder::initial_state(const Nest& nest) const {
  std::vector<Expr> state;
  for (const Expr& member : nest.initial) state.push_back(buffers_.in_control(nest, member));
  return state;
}

Stmt StatementBuilder::write_results(const Nest& nest, std::vector<Expr> results) const {
  const bool streams = nest.realization->stage->storage.streamed.has_value();
  return block(
      {Store{elements(nest), std::move(results), streams ? Store::Mode::streamed : Store::Mode::plain}, count(nest)});
}

Stmt StatementBuilder::count(const Nest& nest) const {
  return is_checked_ ? Count{numbers_.at(nest.realization->stage), boolean(true)} : Stmt();
}

}  // namespace taut::detail
