#include "schedule/directive.h"

#include <fmt/ranges.h>

#include "runtime/limits.h"
#include "runtime/refuse.h"
#include "schedule/loops.h"

namespace taut::detail {

Directive::Directive(const Stage& handle, std::string call, Location where)
    : schedule(*handle.shared()), stage(schedule.stage_of(handle.tensor())), call_(std::move(call)), where_(where) {}

void Directive::refuse(const std::string& cause, const std::string& hint) const {
  detail::refuse(where_, {fmt::format("{}.{}: {}", stage.name(), call_, cause), stage.describe_loops(), hint});
}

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
  if (stage.is_input()) refuse(stage.name() + " is an input, which the caller holds", "schedule a cache_read of it");
  if (stage.is_output) {
    refuse(stage.name() + " is an output, which the caller holds whole", "schedule a cache_write of it");
  }
}

std::string name_of(const Axis& axis) { return axis.defined() ? axis.name() : "(null)"; }

std::string names_of(const std::vector<Axis>& axes) {
  std::vector<std::string> names;
  for (const Axis& axis : axes) names.push_back(name_of(axis));
  return fmt::to_string(fmt::join(names, ", "));
}

}  // namespace taut::detail
