// One call of a primitive, and the checks that many primitives share.
#pragma once

#include <fmt/format.h>

#include <string>
#include <string_view>
#include <vector>

#include "schedule/stage_data.h"

namespace taut::detail {

class Directive {
 public:
  // `call` is how errors quote it: "split(i, 8)".
  Directive(const Stage& handle, std::string call, Location where);

  ScheduleData& schedule;
  StageData& stage;

  [[noreturn]] void refuse(const std::string& cause, const std::string& hint) const;

  // The position of one of the present loops of the stage, or of another.
  size_t loop(const Axis& axis) const { return loop_of(stage, axis); }
  size_t loop_of(const StageData& owner, const Axis& axis) const;
  // The number of one of the tensor's own axes.
  int tensor_axis(const Axis& axis) const;

  void require_positive(int64_t value, std::string_view what) const;
  void require_distinct(const std::vector<Axis>& axes) const;
  // Refuses inputs and outputs, whose place and layout are the caller's.
  void require_intermediate() const;

 private:
  std::string call_;
  Location where_;
};

std::string name_of(const Axis& axis);
std::string names_of(const std::vector<Axis>& axes);

}  // namespace taut::detail
