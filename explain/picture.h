// The picture of what a stage reads, computes and holds in one iteration.
#pragma once

#include <string>
#include <vector>

#include "explain/footprint.h"

namespace taut::detail {

// A tensor is drawn as a matrix. This many leading axes make its rows, and the rest its columns.
size_t row_axes_of(const std::vector<int64_t>& shape);

// An SVG of the whole tensor, and under it a close-up. A style sheet colours its shapes by their classes:
// "tensor", "gap", "grid", "held", "computed", "read", and "partly" for a cell of several elements, some of them read.
std::string draw(const Snapshot& snapshot, const std::vector<int64_t>& shape);

}  // namespace taut::detail
