// A place in a nest that is being built. It moves inwards, and what it knows grows with each loop and guard.
#pragma once

#include <vector>

#include "bound/plan.h"

namespace taut::detail {

class NestCursor {
 public:
  // Starts outside the nest's first loop.
  NestCursor(Nest& nest, const ScheduleData& schedule);

  void enter(const Loop& loop);
  void assume(const Guard& guard);

  // Both turn lazy expressions into what the nest evaluates at this place: they guard the effects, simplify, and add
  // each read to the nest's accesses. The first is for an extent or a guard inside `depth` loops.
  Expr finish_control(const Expr& lazy, size_t depth);
  std::vector<Expr> finish_body(const std::vector<Expr>& lazy);

  const Context& context() const { return context_; }
  const Facts& facts() const { return facts_; }

 private:
  std::vector<Expr> finish(const std::vector<Expr>& lazy, size_t depth, bool is_control);
  void add_access(Access access);

  Nest& nest_;
  const ScheduleData& schedule_;
  Context context_;
  Facts facts_;
  bool is_never_reached_ = false;  // Inside a loop of extent 0 nothing is read, so no producer need hold anything.
};

}  // namespace taut::detail
