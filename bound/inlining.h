// Writes out the inlined stages in the formulas of their readers.
//
//   B(j) = A(j) + 1, inlined;  C(i) = B(2 * i) * 3     becomes     C(i) = (A(2 * i) + 1) * 3
//
// It works on each stage's meaning, so inlining fuses no new multiply-add and drops no check.
#pragma once

#include <unordered_map>

#include "schedule/stage_data.h"

namespace taut::detail {

class Inliner {
 public:
  explicit Inliner(const ScheduleData& schedule) : schedule_(schedule) {}

  // What the stage's loops compute. It reads only stages that are stored.
  Formula formula_of(const StageData& stage) { return inline_into(stage.meaning(), *stage.definition); }
  // The same for a formula that is made from a stage's meaning, or that needs none, as a plain copy does not.
  Formula inline_into(Formula formula, const Definition& definition);

 private:
  Expr value_of(const Expr& read);

  const ScheduleData& schedule_;
  std::unordered_map<const StageData*, Formula> meanings_;  // Of the inlined stages.
  Facts no_facts_;
};

}  // namespace taut::detail
