// The least that the sources of a random case can hold and compute, found by visiting every read.
#pragma once

#include "tests/bound/property_case.h"

namespace taut::test {

// An iteration is one of the loop at which the sources are computed.
struct Ideal {
  int64_t held = 0;          // The most distinct elements that one iteration needs.
  int64_t computed = 0;      // The same, summed over all iterations.
  int64_t tightest_box = 1;  // The volume of the smallest box that fits the needs of each iteration.
};

// One for the source of each reader. Down a chain, only the reads of elements that are needed count.
std::vector<Ideal> ideals_of(const RegionCase& random);

}  // namespace taut::test
