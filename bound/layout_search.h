// Searches for a smaller layout where the plain ones leave gaps, or hold an element twice.
#pragma once

#include <optional>
#include <vector>

#include "bound/layouts.h"
#include "bound/runs.h"

namespace taut::detail {

struct FittedLayout {
  Layout layout;
  std::vector<Dim> dims;  // One per coordinate.
};

// One of the plain layouts of a group of axes with tighter dims, or one that changes of coordinates lead to. Null if
// samples suggest that none has fewer than `to_beat` points. Samples only guide it: the dims hold for all iterations.
std::optional<FittedLayout> search_layout(const RunRequest& request, Accesses accesses, const std::vector<int>& axes,
                                          const std::vector<Layout>& plain, int64_t to_beat);

}  // namespace taut::detail
