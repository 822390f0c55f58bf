// A stage as plain numbers, which is all that the cost model sees. For B(i) = sum of A(k, i / 2) over 64 x 100:
//
//   axes        i: 200      k: 64, reduces
//   result      1           0
//   read of A   1 in 2      100
//
// Offsets are those of row-major arrays, in which the divisions of a reshape cancel. Equal layers have equal workloads.
#pragma once

#include <taut/expr.h>

#include <compare>
#include <cstdint>
#include <vector>

namespace taut::detail {

class GraphPlan;
struct StagePlan;

// A longer cycle is not unrolled.
inline constexpr int64_t longest_period = 8;

// How an access moves along one axis: by `distance` elements in each `period` of steps.
struct Motion {
  int64_t distance = 0, period = 1;
  int64_t run = 0;          // If not 0, it jumps after this many steps, as A(i / 56, i % 56) may.
  int64_t jump = 0;         // From one run to the next, if that is known.
  bool is_indexed = false;  // Data says where it goes.
  bool is_skewed = false;   // Other axes shift its period, as in A((i + j) / 2).

  bool moves() const { return distance != 0 || period > 1 || run > 0; }
  // In elements, on average.
  int64_t over(int64_t steps) const {
    return jump != 0 && steps >= run ? steps / run * jump : steps * distance / period;
  }
  auto operator<=>(const Motion&) const = default;
};

// The result, or all the reads of one tensor that differ only by a constant.
struct Stream {
  std::vector<Motion> along;  // By axis.
  std::vector<int64_t> taps;  // Those constants.
  int64_t bytes;              // Of an element.
  double all_bytes;
  bool is_cold = false;  // No cache has it at the start, as for the weights of a model.

  auto operator<=>(const Stream&) const = default;
};

struct WorkAxis {
  int64_t extent;
  bool is_constant;  // Otherwise the extent is an estimate.
  bool reduces;
  bool bounds_a_range = false;  // The range of a reduction depends on it.
  int64_t period = 1;           // Of the choices that the body makes by it, as by i % 2.
  bool is_divided = false;      // It makes some that have no short period.

  auto operator<=>(const WorkAxis&) const = default;
};

struct Workload {
  std::vector<WorkAxis> axes = {};   // The tensor's own, and then those of its reduction.
  std::vector<Stream> streams = {};  // The result first.
  int rank = 0;
  double operations = 0;  // For each iteration, in additions.
  double latency = 0;     // In cycles, from one state of a reduction or a scan to the next.
  int64_t value_bytes = 0, states = 0, nodes = 0;
  bool is_scan = false, has_borders = false, has_cases = false, has_fixed_ranges = true;
  bool may_regroup = false;  // Lanes may run along an axis that reduces.

  // The elements in one vector along an axis: of the values, or of the widest type that the lanes read.
  int64_t lanes_along(int axis, int64_t vector_bytes) const;
  auto operator<=>(const Workload&) const = default;
};

// The parts of some expressions that may tell of a cycle: `i % 2` and `i == 3` outside the indices of reads.
std::vector<Expr> phases_in(const std::vector<Expr>& expressions);

Workload workload_of(const GraphPlan& plan, const StagePlan& stage);

}  // namespace taut::detail
