// Where intervals may have left a box loose, asks isl.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "bound/dims.h"

namespace taut::detail {

// Whether its indices are affine, and its guards do no more than bound them. Intervals are exact for such a read.
bool is_plain_read(const Access& access, size_t outer);

// Replaces dims of a box round the accesses by tighter ones, unless samples show that no box beats `to_beat`
// elements. Returns whether any changed.
bool tighten_box(std::vector<Dim>& box, Accesses accesses, size_t outer, int64_t to_beat, int64_t operation_limit,
                 std::vector<std::string>& notes);

// Adds to a box the guards of its slanted sides, if its reads suggest that it has any.
void cut_corners(Run& box, Accesses accesses, size_t outer, int64_t operation_limit, std::vector<std::string>& notes);

}  // namespace taut::detail
