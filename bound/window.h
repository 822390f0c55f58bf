#pragma once

#include <vector>

#include "bound/plan.h"

namespace taut::detail {

// For a box that is stored outside some of the loops in which it is computed: makes it skip what earlier iterations
// left in the buffer, and returns the dims that the buffer must hold.
std::vector<Dim> slide_window(Realization& realization);

}  // namespace taut::detail
