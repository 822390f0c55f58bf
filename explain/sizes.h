// Counting needs a number for each symbolic size.
#pragma once

#include <utility>
#include <vector>

#include "schedule/stage_data.h"
#include "te/expr/walk.h"

namespace taut::detail {

// The values that the caller of `explain` gave.
class Sizes {
 public:
  Sizes(const std::vector<std::pair<Expr, int64_t>>& values, Location where);

  // Refuses a size that has no value.
  Expr fill_in(const Expr& e) const;
  // Of an expression over sizes alone.
  int64_t value_of(const Expr& e) const;
  std::vector<int64_t> values_of(const std::vector<Expr>& exprs) const;

 private:
  ExprMap values_;
  Location where_;
};

// How many values each element of a stage takes in a call: one, unless the stage is in the body of a recurrence.
double rounds_of(const StageData& stage, const ScheduleData& schedule, const Sizes& sizes);

}  // namespace taut::detail
