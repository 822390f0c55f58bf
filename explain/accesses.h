#pragma once

#include <taut/explain.h>

#include "explain/sizes.h"

namespace taut::detail {

// If the schedule is for a GPU, gives its stages at root their `accesses`.
void count_accesses(const Schedule& schedule, const BoundOptions& bounds, const Sizes& sizes, Explanation& explanation,
                    Location where);

// One line, as in "loads 128 sectors (at least 64) ...".
std::string accesses_text(const AccessCounts& counts);

}  // namespace taut::detail
