// The strides of a view are variables of the program. Putting them into the region gives them to all that addresses
// the argument. For an output of (n + 1) x 64, with the stride s, that appends a row in place:
//
//   for i in 0..n + 1, j in 0..64:  out[64 * i + j] = ...      becomes      for j in 0..64:  out[s * n + j] = ...
#include "bound/argument_view.h"

namespace taut::detail {

void lay_over(RegionData& region, const ArgumentView& view) {
  region.strides = view.strides;
  for (size_t r = 0; r < region.runs.size(); ++r) {
    region.offsets[r] = view.origin;
    for (Dim& dim : region.runs[r].dims) {
      region.offsets[r] = region.offsets[r] + (dim.coordinate * view.strides[dim.axis]);
      if (view.starts.empty() || view.starts[dim.axis].as_int() == 0) continue;
      dim.origin = view.starts[dim.axis];
      dim.size = Facts().simplify_value(max(dim.size - dim.origin, 0));
    }
  }
}

}  // namespace taut::detail
