// A buffer keeps its tensor's rank, whatever the runs are, so that the storage directives mean the same for all. The
// dims of one axis are numbered in row-major order, and several runs stand one after another along an axis.
//
//   runs of 4 x 8 and 4 x 9    make a buffer of 4 x 17
//   runs of 4 x 8 and 2 x 9    make a buffer of 1 x 50
#include "bound/storage.h"

#include <fmt/format.h>

#include "runtime/limits.h"
#include "runtime/refuse.h"

namespace taut::detail {
namespace {

// A position among `count` places.
struct Place {
  Expr position = integer(0);
  Expr count = integer(1);

  void append(const Place& inner) {
    position = (position * inner.count) + inner.position;
    count = Facts().simplify(count * inner.count);
  }
};

std::vector<Place> places_by_axis(const std::vector<Dim>& dims, size_t rank) {
  std::vector<Place> places(rank);
  for (const Dim& dim : dims) {
    const bool is_folded = !dim.origin.defined();
    places[dim.axis].append({is_folded ? dim.coordinate % dim.size : dim.coordinate - dim.origin, dim.size});
  }
  return places;
}

// The axes on which the runs' sizes differ. If there are none, the last axis on which the runs lie apart.
std::vector<size_t> axes_to_concatenate(const std::vector<std::vector<Place>>& runs, const RegionData& region) {
  const size_t rank = runs[0].size();
  std::vector<size_t> unequal;
  size_t last_apart = rank - 1;
  for (size_t axis = 0; axis < rank; ++axis) {
    const auto has_other_count = [&](const std::vector<Place>& run) {
      return !run[axis].count.same_as(runs[0][axis].count);
    };
    if (std::ranges::any_of(runs, has_other_count)) unequal.push_back(axis);
    for (size_t r = 1; r < runs.size(); ++r) {
      const bool is_elsewhere = !runs[r][axis].position.same_as(runs[0][axis].position);
      if (is_elsewhere || !region.runs[r].indices[axis].same_as(region.runs[0].indices[axis])) last_apart = axis;
    }
  }
  return unequal.empty() ? std::vector{last_apart} : unequal;
}

// Puts the runs one after another. The axes that they are concatenated on collapse into the last of them.
void concatenate(std::vector<std::vector<Place>>& runs, const RegionData& region) {
  const std::vector<size_t> collapsed = axes_to_concatenate(runs, region);
  Expr total = integer(0);
  for (std::vector<Place>& run : runs) {
    Place joint;
    for (const size_t axis : collapsed) joint.append(std::exchange(run[axis], {}));
    run[collapsed.back()].position = total + joint.position;
    total = Facts().simplify(total + joint.count);
  }
  for (std::vector<Place>& run : runs) run[collapsed.back()].count = total;
}

void check_fits(const Expr& stride, const Expr& extent, const StageData& stage) {
  if (Wide{stride.as_int().value_or(0)} * extent.as_int().value_or(0) <= max_tensor_elements) return;
  refuse(stage.definition->where,
         {.cause = fmt::format("the layout of {} is above the limit of {} elements", stage.name(), max_tensor_elements),
          .hint = "use smaller factors in storage_align and pad_storage"});
}

}  // namespace

void lay_out(RegionData& region, const std::vector<std::vector<Dim>>& stored, const StageData& stage) {
  const size_t rank = stage.formula.axes.size();
  std::vector<std::vector<Place>> runs;
  for (const std::vector<Dim>& dims : stored) runs.push_back(places_by_axis(dims, rank));
  if (runs.size() > 1) concatenate(runs, region);

  region.extents.assign(rank, integer(0));
  region.strides.assign(rank, integer(0));
  region.offsets.assign(runs.size(), integer(0));
  region.elements = integer(runs.empty() ? 0 : 1);
  // From the innermost axis outwards, each stride is the size of all that lies inside it.
  const std::vector<int> order = stage.storage_order();
  for (auto axis = order.rbegin(); axis != order.rend() && !runs.empty(); ++axis) {
    Expr extent = runs[0][*axis].count;
    Expr stride = region.elements;
    if (const auto padding = stage.storage.paddings.find(*axis); padding != stage.storage.paddings.end()) {
      const int64_t multiple = padding->second.value.multiple;
      extent = Facts().simplify(ceil_div(extent, multiple) * multiple);
    }
    if (const auto alignment = stage.storage.alignments.find(*axis); alignment != stage.storage.alignments.end()) {
      const auto [factor, offset] = alignment->second.value;
      stride = Facts().simplify(stride + ((offset - stride) % factor));
    }
    check_fits(stride, extent, stage);
    region.extents[*axis] = extent;
    region.strides[*axis] = stride;
    region.elements = Facts().simplify(stride * extent);
    for (size_t r = 0; r < runs.size(); ++r) region.offsets[r] = region.offsets[r] + (runs[r][*axis].position * stride);
  }
}

}  // namespace taut::detail
