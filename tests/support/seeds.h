// Which cases a random test tries.
#pragma once

#include <cstdint>
#include <string>

namespace taut::test {

struct Seeds {
  int64_t first, count;
  int processes = 1;  // How many may share the work, in a test that can share it.

  int64_t end() const { return first + count; }
};

// From the variables <prefix>_SEED, _COUNT and _PROCESSES. Without them, `usual_count` seeds from 0 on.
Seeds seeds_from_environment(const std::string& prefix, int64_t usual_count);

}  // namespace taut::test
