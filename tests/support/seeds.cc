#include "tests/support/seeds.h"

#include <cstdlib>
#include <stdexcept>

namespace taut::test {

Seeds seeds_from_environment(const std::string& prefix, int64_t usual_count) {
  const auto setting = [&](const char* suffix, int64_t otherwise) -> int64_t {
    const char* text = std::getenv((prefix + suffix).c_str());
    return text != nullptr ? std::stoll(text) : otherwise;
  };
  const Seeds seeds{.first = setting("_SEED", 0),
                    .count = setting("_COUNT", usual_count),
                    .processes = static_cast<int>(setting("_PROCESSES", 1))};
  if (seeds.count < 1) throw std::invalid_argument(prefix + "_COUNT must be at least 1");
  if (seeds.processes < 1) throw std::invalid_argument(prefix + "_PROCESSES must be at least 1");
  return seeds;
}

}  // namespace taut::test
