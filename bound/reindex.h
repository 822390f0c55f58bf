// Changes of coordinates that some reads make together, so that they go on sharing a run.
//
// Indices are mostly built by a few steps: a stride, a window, a reshape, a roll, a gather. Each change undoes one.
#pragma once

#include <vector>

#include "bound/dims.h"
#include "bound/layouts.h"

namespace taut::detail {

// The layouts that one change leads to. `outer` is the number of loops around the stage. Reads in their
// indices have lost their guards.
std::vector<Layout> reindexings(const Layout& layout, Accesses accesses, size_t outer);

}  // namespace taut::detail
