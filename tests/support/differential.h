// Runs a schedule's kernels beside the reference evaluator.
#pragma once

#include <taut/kernel.h>

#include <cstdint>
#include <string>
#include <vector>

#include "tests/support/reference.h"

namespace taut::test {

struct Verdict {
  enum class Kind : uint8_t {
    agrees,   // Both kernels give the reference's values, or throw where it allows them to.
    refused,  // Neither could be built, and the Error blames the schedule.
    wrong,
  };

  Kind kind = Kind::agrees;
  std::string detail = {};
};

// Builds the schedule checked and plain, proves its bounds, and runs both kernels. The plain one runs on
// arrays that border on untouchable pages, so a stray access ends the process.
Verdict compare_with_reference(const Schedule& schedule, const std::vector<Tensor>& arguments, const Given& given = {});

bool is_internal(const Error& error);

}  // namespace taut::test
