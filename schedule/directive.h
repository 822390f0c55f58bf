// One call of a primitive. Each has the same three parts, so that a call which throws has changed nothing:
//
//   const Directive directive(*this, Primitive::set_buffer_size, fmt::to_string(elements), where);
//   directive.require_intermediate();                        // Check all that one call can see.
//   directive.stage.storage.capacity = {elements, where};    // Change the stage.
//   directive.record({elements});                            // Add the call to the trace.
#pragma once

#include <fmt/format.h>

#include <string>
#include <string_view>
#include <vector>

#include "schedule/stage_data.h"
#include "schedule/trace.h"

namespace taut::detail {

TensorId id_of(const ScheduleData& schedule, const Tensor& tensor);

// Adds a call to the trace. The stages and loops that it made must be the newest.
void append_instruction(ScheduleData& schedule, Primitive primitive, std::vector<Argument> arguments);

class Directive {
 public:
  // `arguments` is how errors quote them: "i, 8".
  Directive(const Stage& handle, Primitive primitive, std::string arguments, Location where);

  ScheduleData& schedule;
  StageData& stage;
  const Location where;

  [[noreturn]] void refuse(const std::string& cause, const std::string& hint) const;

  // The position of one of the present loops of the stage, or of another. They refuse any other axis.
  size_t loop(const Axis& axis) const { return loop_of(stage, axis); }
  size_t loop_of(const StageData& owner, const Axis& axis) const;
  // Likewise the number of one of the tensor's own axes.
  int tensor_axis(const Axis& axis) const;

  void require_positive(int64_t value, std::string_view what) const;
  void require_distinct(const std::vector<Axis>& axes) const;
  // Refuses inputs and outputs, whose place and layout are the caller's.
  void require_intermediate() const;
  // The hint for what only a copy of the stage can be given.
  std::string hint_to_copy() const;

  // Gives the loops that the call made their numbers in the trace, in the order in which it returns them.
  void number_loops(const std::vector<Axis>& loops) const {
    schedule.made_loops.insert(schedule.made_loops.end(), loops.begin(), loops.end());
  }
  // Ends a call that succeeded. Its first argument is the stage or its tensor, and these are the others.
  void record(std::vector<Argument> others = {}) const;

  // How the trace names a tensor, and a loop that this stage or another has or once had.
  TensorId id(const Tensor& tensor) const { return id_of(schedule, tensor); }
  LoopId id(const Axis& axis) const { return id_in(stage, axis); }
  LoopId id_in(const StageData& owner, const Axis& axis) const;
  template <class Named>
  auto ids(const std::vector<Named>& all) const {
    std::vector<decltype(id(all[0]))> numbers;
    for (const Named& one : all) numbers.push_back(id(one));
    return numbers;
  }

 private:
  Tensor tensor_;
  Primitive primitive_;
  std::string arguments_;
};

// For errors, so they take null handles too.
std::string name_of(const Axis& axis);
std::string names_of(const std::vector<Axis>& axes);

}  // namespace taut::detail
