// The formulas of the stages, made ready for loops.
#pragma once

#include <unordered_map>

#include "bound/plan.h"

namespace taut::detail {

class Bodies {
 public:
  explicit Bodies(const Plan& plan) : plan_(plan) {}

  // The formula with overflow marked, multiply-adds fused, doubtful indices checked, and then the inlined stages
  // written out. The order keeps a schedule from changing any of the first three.
  Formula prepare(const Formula& formula, const Definition& definition);

 private:
  Formula before_inlining(const Formula& formula, const Definition& definition) const;
  Expr inlined(const Expr& read);

  const Plan& plan_;
  std::unordered_map<const StageData*, Formula> inlined_;
  Facts no_facts_;
};

}  // namespace taut::detail
