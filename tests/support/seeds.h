// Which cases a random test tries.
#pragma once

#include <cstdint>
#include <string>

namespace taut::test {

struct Seeds {
  int64_t first, count;

  int64_t end() const { return first + count; }
};

// From the variables <prefix>_SEED and <prefix>_COUNT. Without them, `usual_count` seeds from 0 on.
Seeds seeds_from_environment(const std::string& prefix, int64_t usual_count);

}  // namespace taut::test
