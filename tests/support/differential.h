// Runs a schedule's kernels beside the reference evaluator.
#pragma once

#include <taut/kernel.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tests/support/arrays.h"
#include "tests/support/reference.h"

namespace taut::test {

// Runs kernels on copies of the same arrays. Each copy borders on a page that cannot be touched, so a stray access
// on that side ends the process.
class Trial {
 public:
  Trial(const std::vector<Tensor>& arguments, const Given& given)
      : arguments_(arguments), arrays_(arrays_for(arguments, given)), tolerance_(given.tolerance) {}

  // What the kernel does wrong, if anything. `expected` has an array per argument, or none if any values will do.
  std::optional<std::string> fault_of(const Kernel& kernel, const Reference& expected, Fence side) const;

 private:
  std::vector<Tensor> arguments_;
  std::vector<Array> arrays_;
  double tolerance_;
};

struct Verdict {
  enum class Kind : uint8_t {
    agrees,   // Both kernels give the reference's values, or throw where it allows them to.
    refused,  // Neither could be built, and the Error blames the schedule.
    wrong,
  };

  Kind kind = Kind::agrees;
  std::string detail = {};
};

// Builds the schedule checked and plain, looks for a counterexample to its bounds, and runs both kernels.
Verdict compare_with_reference(const Schedule& schedule, const std::vector<Tensor>& arguments, const Given& given = {});

inline bool is_internal(const Error& error) { return dynamic_cast<const InternalError*>(&error) != nullptr; }

}  // namespace taut::test
