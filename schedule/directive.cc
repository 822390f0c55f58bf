#include "schedule/directive.h"

#include <fmt/ranges.h>

#include <span>

#include "runtime/limits.h"
#include "runtime/refuse.h"
#include "schedule/loops.h"

namespace taut::detail {

Directive::Directive(const Stage& handle, Primitive primitive, std::string arguments, Location where)
    : schedule(*handle.shared()),
      stage(schedule.stage_of(handle.tensor())),
      where(where),
      tensor_(handle.tensor()),
      primitive_(primitive),
      arguments_(std::move(arguments)) {
  // The number of rounds run is a value like any other, which may be cached.
  const Formula& formula = stage.definition->formula;
  const bool caches_the_count = primitive == Primitive::cache_read && formula.is<Formula::Recurrence>();
  if (formula.is_of_recurrence() && !caches_the_count) {
    refuse(stage.name() + " is part of a recurrence, whose rounds run one by one", "schedule the stages of its body");
  }
}

void Directive::refuse(const std::string& cause, const std::string& hint) const {
  const std::string call = fmt::format("{}.{}({})", stage.name(), primitive_traits(primitive_).name, arguments_);
  detail::refuse(where, {fmt::format("{}: {}", call, cause), stage.describe_loops(), hint});
}

// A loop that is not there was most often used up by a split, or is another stage's. The error says which.
size_t Directive::loop_of(const StageData& owner, const Axis& axis) const {
  if (const std::optional<size_t> position = owner.position_of(axis)) return *position;
  if (!axis.defined()) refuse("the axis is null", "assign to it first");
  if (owner.is_input()) refuse(owner.name() + " is an input, and has no loops", "schedule a cache_read of it");
  if (const std::optional<std::string> fate = fate_of(owner, axis)) {
    refuse(fmt::format("{} is {}", axis.name(), *fate), "use the loops that it became");
  }
  const std::string cause = fmt::format("{} is not a loop of {}", axis.name(), owner.name());
  for (const StageData* other : schedule.in_order()) {
    if (other->position_of(axis) || fate_of(*other, axis) || (other != &owner && contains(other->formula.axes, axis))) {
      refuse(fmt::format("{}, but belongs to {}", cause, other->name()),
             fmt::format("use the stage of {}, or one of the {}", other->name(), owner.describe_loops()));
    }
  }
  refuse(cause, "use one of the " + owner.describe_loops());
}

int Directive::tensor_axis(const Axis& axis) const {
  const std::vector<Axis>& axes = stage.formula.axes;
  const auto found = std::ranges::find_if(axes, [&](const Axis& other) { return other.same_as(axis); });
  if (found == axes.end()) {
    refuse(fmt::format("{} is not an axis of the tensor {}", name_of(axis), stage.name()),
           "storage is laid out along the tensor's own axes: use its axis(d)");
  }
  return static_cast<int>(found - axes.begin());
}

void Directive::require_positive(int64_t value, std::string_view what) const {
  if (value > 0 && value <= max_size_var) return;
  refuse(fmt::format("the {} is {}, but must be positive{}", what, value,
                     value > 0 ? fmt::format(" and within the limit of {}", max_size_var) : ""),
         value > 0 ? "use a smaller one" : "use 1 or more");
}

void Directive::require_distinct(const std::vector<Axis>& axes) const {
  for (const Axis& axis : axes) {
    if (std::ranges::count_if(axes, [&](const Axis& other) { return other.same_as(axis); }) == 1) continue;
    refuse(name_of(axis) + " is named twice", "name each once");
  }
}

void Directive::require_intermediate() const {
  if (stage.is_input()) refuse(stage.name() + " is an input, which the caller holds", hint_to_copy());
  if (stage.computed_into) {
    refuse(fmt::format("{} is computed straight into {}", stage.name(), stage.computed_into->name),
           "schedule a cache_write of it");
  }
  if (!stage.is_output) return;
  // Only the output itself reads its cache_write, so that could not go inside another stage.
  const bool moves_it = primitive_traits(primitive_).concern == Concern::placement || primitive_ == Primitive::store_at;
  refuse(stage.name() + " is an output, which the caller holds whole",
         stage.formula.is_per_element() && !moves_it ? "schedule a cache_write of it" : hint_to_copy());
}

std::string Directive::hint_to_copy() const {
  const auto reads_it = [&](const StageData* reader) { return contains(reader->formula.sources(), tensor_); };
  return std::ranges::any_of(schedule.in_order(), reads_it) ? "schedule a cache_read of it" : "drop this directive";
}

void Directive::record(std::vector<Argument> others) const {
  const PrimitiveTraits traits = primitive_traits(primitive_);
  const auto note = [&](std::optional<Location>& first) { first = first.value_or(where); };
  switch (traits.concern) {
    case Concern::loops: note(stage.loops_changed); break;
    case Concern::placement: note(stage.placement_changed); break;
    case Concern::layout: note(stage.layout_changed); [[fallthrough]];
    case Concern::storage: note(stage.storage_changed); break;
    case Concern::schedule: break;
  }
  const bool is_of_stage = traits.parameters[0] == ParameterKind::stage;
  others.insert(others.begin(), is_of_stage ? Argument(StageId{stage.number}) : Argument(id(tensor_)));
  append_instruction(schedule, primitive_, std::move(others));
}

LoopId Directive::id_in(const StageData& owner, const Axis& axis) const {
  const Formula& defined = owner.definition->formula;
  for (size_t d = 0; d < defined.axes.size(); ++d) {
    if (defined.axes[d].same_as(axis)) return {LoopId::Kind::axis, d, owner.number};
  }
  for (size_t d = 0; d < defined.ranges().size(); ++d) {
    if (defined.ranges()[d].axis.same_as(axis)) return {LoopId::Kind::reduce_axis, d, owner.number};
  }
  // From the newest, which it nearly always is close to.
  for (size_t k = schedule.made_loops.size(); k > 0; --k) {
    if (schedule.made_loops[k - 1].same_as(axis)) return {LoopId::Kind::made, k - 1};
  }
  internal_error(fmt::format("the loop {} of {} has no number", axis.name(), owner.name()));
}

TensorId id_of(const ScheduleData& schedule, const Tensor& tensor) {
  return {schedule.stage_of(tensor).number, static_cast<size_t>(tensor.result())};
}

void append_instruction(ScheduleData& schedule, Primitive primitive, std::vector<Argument> arguments) {
  const PrimitiveTraits traits = primitive_traits(primitive);
  Instruction instruction{primitive, std::move(arguments)};
  for (const Axis& loop : std::span(schedule.made_loops).last(traits.new_loops)) {
    instruction.new_loops.push_back(loop.name());
  }
  for (const Tensor& stage : std::span(schedule.by_number).last(traits.new_stages)) {
    instruction.new_stages.push_back(stage->name);
  }
  schedule.instructions.push_back(std::make_shared<Instruction>(std::move(instruction)));
}

std::string name_of(const Axis& axis) { return axis.defined() ? axis.name() : "(null)"; }

std::string names_of(const std::vector<Axis>& axes) {
  std::vector<std::string> names;
  for (const Axis& axis : axes) names.push_back(name_of(axis));
  return fmt::to_string(fmt::join(names, ", "));
}

}  // namespace taut::detail
