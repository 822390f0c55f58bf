// The nestings that are worth a thought for a stage without a tile of registers, in the order of their cost.
#pragma once

#include "autoschedule/nesting.h"

namespace taut::detail {

class Ranking {
 public:
  Ranking(Workload workload, const Target& target);

  // The cheapest that leaves this many axes whole, because stages are attached inside them or it shares them.
  const Nesting& best(int whole_axes = 0) const;
  // The most axes that it can leave whole at little cost.
  int spare_axes() const;
  // The cheapest whose first loops are over the axes up to this one, and whose lanes are not. Null if that is dear.
  const Nesting* best_down(int axis) const;

  const Workload work;

 private:
  std::vector<Nesting> nestings_;  // Cheapest first. One of them leaves every loop as it is.
};

}  // namespace taut::detail
