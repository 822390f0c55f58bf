// A reduction in which some reads serve all the rows of a tile and others all its columns: a matrix product, a
// convolution, a table of distances.
#pragma once

#include <map>

#include "autoschedule/gpu/rules.h"

namespace taut::detail {

struct GpuProduct {
  const StagePlan& root;  // It, or the map that alone reads it, element for element.
  const StagePlan& sums;
  std::vector<Expr> operands;      // The reads that move with its steps.
  std::vector<int> rows, columns;  // Axes, innermost first.

  // Gives the stage of the sums, which is a cache_write if there is no such map, a place in the blocks of the root.
  Tensor attach_sums(const GpuScheduler& scheduler) const;
};

// How much of each axis and each range one step of a block takes. It takes one of any other.
using TileExtents = std::unordered_map<Expr, int64_t>;

// A copy in shared memory of what that step reads through one operand.
struct SharedOperand {
  Expr read;
  std::vector<int64_t> extents;  // Empty if the read is too irregular to be copied.

  SharedOperand(const Expr& read, const TileExtents& tile);
  int64_t elements() const;
  int64_t bytes() const { return elements() * byte_size(read->type); }
  // With `pads`, its rows lie an odd multiple of 16 bytes apart, so that eight of them cover all the banks.
  void stage(const GpuScheduler& scheduler, const Tensor& sums, const Axis& step, int64_t threads, bool pads,
             bool in_ring) const;
};

bool schedule_on_tensor_cores(GpuScheduler& scheduler, const GpuProduct& product);

}  // namespace taut::detail
