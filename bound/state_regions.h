// What the states of recurrences hold.
#pragma once

#include <optional>
#include <unordered_map>
#include <vector>

#include "bound/plan.h"

namespace taut::detail {

// A state must hold what the body reads of it, and that is known only after the body's regions, which follow from the
// state's own. So inference guesses, and is run again until the guess has held. One object serves all those runs.
class StateRegions {
 public:
  // The region of a stage that is computed into a state. `own` and `of_states` are the reads so far of the stage and
  // of its Formula::States. The next value comes before the first one, and the states themselves between the two.
  RegionData of_value(const StageData& stage, const std::vector<const Access*>& own,
                      const std::vector<const Access*>& of_states, const Plan& plan);
  RegionData of_states(const StageData& states, const std::vector<const Access*>& accesses, const Plan& plan);

  // Call it after each run. If it is false, the guess has grown for the next.
  bool guess_has_held();

 private:
  // One interval over sizes for each axis of a state. Nothing if no element is needed.
  using Box = std::optional<std::vector<Interval>>;

  std::unordered_map<const Definition*, Box> boxes_;  // By the Formula::States.
  std::vector<std::pair<const Definition*, Box>> outgrown_;
  int runs_ = 0;
};

}  // namespace taut::detail
