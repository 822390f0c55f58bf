// An associative scan in three steps, of which none reads far. With blocks of 2:
//
//   values    1 2 | 3 4 | 5 6
//   totals    3     7     11
//   carries   0     3     10
//   scan      1 3 | 6 10 | 15 21
#pragma once

#include "te/tensor/definition.h"

namespace taut::detail {

// The totals and the carries have the block as their first axis, and then the scan's other axes. They have one result
// for each member of the state.
class BlockedScan {
 public:
  BlockedScan(Tensor scan, int64_t length);

  Tensor totals() const;
  Tensor carries(const std::vector<Tensor>& totals) const;
  // Its axes are the block and then the scan's, but its own axis stays inside the block.
  Tensor within_blocks(const std::vector<Tensor>& carries) const;
  Tensor whole(const Tensor& within_blocks) const;

 private:
  // The scan at a step of a block, over the axes of the totals. Steps count in the order in which the scan takes them.
  Formula::Scan at_step(const std::vector<Axis>& axes, const Expr& step) const;
  Tensor of_states(const char* suffix, Formula formula) const;
  Expr position_of(const Expr& steps) const { return scan_.reverse ? extent_ - 1 - steps : steps; }

  Tensor tensor_;
  const Formula::Scan& scan_;
  Expr extent_;
  int64_t length_;
};

}  // namespace taut::detail
