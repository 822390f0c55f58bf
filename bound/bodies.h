// The older interface of bound/inlining.h.
#pragma once

#include "bound/inlining.h"
#include "bound/plan.h"

namespace taut::detail {

class Bodies {
 public:
  explicit Bodies(const Plan& plan) : plan_(plan), inliner_(plan.schedule) {}

  Formula prepare(const Formula& formula, const Definition& definition) {
    const StageData& stage = plan_.schedule.stages.at(&definition);
    return &formula == &stage.formula ? inliner_.formula_of(stage) : inliner_.inline_into(formula, definition);
  }

 private:
  const Plan& plan_;
  Inliner inliner_;
};

}  // namespace taut::detail
