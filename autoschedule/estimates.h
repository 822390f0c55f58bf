// What auto_schedule asks about sizes and reads. A wrong guess here costs speed, and never a result.
#pragma once

#include <optional>
#include <vector>

#include "schedule/stage_data.h"
#include "te/tensor/definition.h"

namespace taut::detail {

// The value of an extent, if all sizes are fairly large.
int64_t estimate(const Expr& extent);
double estimated_elements(const Tensor& tensor);
// Those of the loops of a stage whose axes have these extents.
std::vector<int64_t> estimated_loop_extents(const StageData& stage, const ExprMap& extents);

// Whether the range is the same for every element, and is known before any data is read.
bool is_fixed_range(const ReduceRange& range);

// Where a read lies in a row-major array. The divisions of a reshape cancel in that.
Expr row_major_offset(const Expr& read);
// How far one step of an axis moves a read, in elements: for A(j, 2 * i) of a 4 x 100 tensor, 2 along i and 100
// along j. Nothing if that differs from step to step, as for A(i / 2) or A(X(i)).
std::optional<int64_t> stride_of(const Expr& read, const Axis& axis);
// Whether some of the reads move along the axis, and each of those by one element.
bool is_dense_along(const std::vector<Expr>& reads, const Axis& axis);

// The last axis that has more than one element, or -1. Results are contiguous along it.
int last_long_axis(const Tensor& tensor);

}  // namespace taut::detail
