// Making, copying and printing a Schedule.
#include <fmt/ostream.h>
#include <fmt/ranges.h>
#include <taut/schedule.h>

#include "runtime/exhaustive.h"
#include "runtime/refuse.h"
#include "schedule/directive.h"
#include "schedule/recurrences.h"
#include "te/tensor/operator.h"

namespace taut {

using namespace detail;

namespace {

std::string placement_text(const Placement& placement) {
  switch (placement.kind) {
    case Placement::Kind::root: return "at root";
    case Placement::Kind::inlined: return "inline";
    case Placement::Kind::at: return fmt::format("at {}.{}", placement.stage->name, placement.loop.name());
  }
  unreachable();
}

std::vector<std::string> storage_text(const StageData& stage) {
  const Storage& storage = stage.storage;
  std::vector<std::string> parts;
  if (stage.stored) parts.push_back("stored " + placement_text(stage.stored->value));
  if (!storage.scope.empty()) parts.push_back(fmt::format("in \"{}\"", storage.scope));
  if (storage.order) parts.push_back(fmt::format("axes stored in the order {}", fmt::join(storage.order->value, " ")));
  for (const auto& [d, alignment] : storage.alignments) {
    parts.push_back(fmt::format("stride {} % {} == {}", d, alignment.value.factor, alignment.value.offset));
  }
  for (const auto& [d, padding] : storage.paddings) {
    parts.push_back(fmt::format("axis {} padded to a multiple of {}", d, padding.value.multiple));
  }
  if (storage.keep_box) parts.emplace_back("as a box");
  if (storage.streamed) parts.emplace_back("streamed");
  if (storage.ring) parts.push_back(fmt::format("a ring of {} copies", storage.ring->value));
  if (storage.engine) parts.push_back("copied by " + storage.engine->value.name());
  if (storage.capacity) parts.push_back(fmt::format("at most {} elements", storage.capacity->value));
  return parts;
}

std::string relation_text(const Relation& relation) {
  return match(
      relation,
      [](const Fuse& fuse) {
        return fmt::format("fuse {}, {} -> {}", fuse.outer.name(), fuse.inner.name(), fuse.fused.name());
      },
      [](const Split& split) {
        return fmt::format("split {} {} {} -> {}, {}{}", split.parent.name(),
                           split.by == Split::By::factor ? "by" : "into", split.count, split.outer.name(),
                           split.inner.name(), split.tail == Tail::shift ? " (last tile shifted)" : "");
      });
}

std::string leaf_text(const Leaf& leaf) {
  std::string text = leaf.axis.name();
  if (leaf.kind != LoopKind::serial) text += fmt::format(" ({})", kind_name(leaf.kind));
  for (const auto& [ahead, where] : leaf.prefetches) {
    text += fmt::format(" (prefetch {} +{})", ahead.source.name(), ahead.distance);
  }
  return text;
}

// The first result of each stage that the outputs need, producers first, as `in_order` will list them.
std::vector<Tensor> stages_of_graph(const std::vector<Tensor>& outputs) {
  const auto first_results = [](std::vector<Tensor> tensors) {
    for (Tensor& tensor : tensors) tensor = {tensor.shared(), 0};
    return tensors;
  };
  return producers_first(first_results(outputs), [&](const Tensor& t) { return first_results(t->formula.sources()); });
}

}  // namespace

Schedule::Schedule(const std::vector<Tensor>& outputs, Location where) : Handle(std::make_shared<ScheduleData>()) {
  ScheduleData& data = *shared();
  if (outputs.empty()) refuse(where, {.cause = "the schedule has no outputs", .hint = "list at least one tensor"});
  for (const Tensor& output : outputs) {
    if (!output.defined()) refuse(where, {.cause = "an output is null", .hint = "assign to it first"});
    if (output->formula.is<Formula::States>()) {
      refuse(where, {.cause = output.name() + " is the storage of a recurrence", .hint = "use the results of recur"});
    }
    if (output->formula.is_input()) {
      refuse(where, {.cause = fmt::format("{} is an input, so there is nothing to compute", output.name()),
                     .hint = "define the output as a copy of it"});
    }
    if (!contains(data.outputs, output)) data.outputs.push_back(output);
  }
  for (const Tensor& stage : stages_of_graph(outputs)) data.add(stage);
  data.graph_stages = data.by_number.size();
  for (const Tensor& output : outputs) data.stage_of(output).is_output = true;
  prepare_recurrences(data, where);
}

Schedule::Schedule(const Schedule& other)
    : Handle(other.defined() ? std::make_shared<ScheduleData>(*other.shared()) : nullptr) {}

Stage Schedule::operator[](Located<Tensor> tensor) const {
  (*this)->find(tensor.value, tensor.where);
  return {shared(), tensor.value};
}

std::vector<Tensor> Schedule::tensors() const {
  std::vector<Tensor> all;
  for (const StageData* stage : (*this)->in_order()) all.push_back(stage->tensor());
  return all;
}

void Schedule::declare_scope(std::string_view scope, const ScopeOptions& options, Location where) {
  const std::string call = fmt::format("declare_scope(\"{}\")", scope);
  if (options.capacity.value_or(0) < 0) {
    refuse(where, {.cause = call + ": the capacity is negative", .hint = "give the bytes that the scope can hold"});
  }
  if (options.alignment > 4096 || options.alignment < 1 || !std::has_single_bit<uint64_t>(options.alignment)) {
    refuse(where, {.cause = fmt::format("{}: the alignment is {}", call, options.alignment),
                   .hint = "use a power of two, up to 4096"});
  }
  (*this)->scopes[std::string(scope)] = {options, where};
  append_instruction(*shared(), Primitive::declare_scope, {std::string(scope), options});
}

std::ostream& operator<<(std::ostream& out, const Schedule& schedule) {
  for (const StageData* stage : schedule->in_order()) {
    std::vector<std::string> parts = storage_text(*stage);
    parts.insert(parts.begin(), stage->is_input() ? "input" : "computed " + placement_text(stage->computed.value));
    fmt::print(out, "{}: {}\n", stage->name(), fmt::join(parts, ", "));
    for (const Relation& relation : stage->relations) fmt::print(out, "  {}\n", relation_text(relation));
    std::vector<std::string> loops;
    for (const Leaf& leaf : stage->leaves) loops.push_back(leaf_text(leaf));
    if (!loops.empty()) fmt::print(out, "  loops: {}\n", fmt::join(loops, ", "));
    if (const auto& tile = stage->tensorized) {
      fmt::print(out, "  from {} inwards: {}\n", tile->value.loop.name(), tile->value.intrinsic.name());
    }
  }
  return out;
}

}  // namespace taut
