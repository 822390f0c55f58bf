// One way to arrange the loops of a stage, as a value that can be priced before any directive is given.
//
//   for i in 0..64: for j in 0..100       {i, step 4, 16 times}    {j, step 8, 13 times}
//                                         {i, step 1, 4 unrolled}  {j, step 1, 8 vectorized}
#pragma once

#include <taut/target.h>

#include <vector>

#include "autoschedule/workload.h"
#include "schedule/loop_kind.h"

namespace taut::detail {

// LLVM takes too long over many copies of a larger body.
inline constexpr int64_t most_repeated_nodes = 100;

// The length of the fewest equal parts, none longer than `most`, that cover an extent: 5 for 14 and 6.
inline int64_t equal_parts(int64_t extent, int64_t most) {
  const int64_t parts = (extent + most - 1) / most;
  return (extent + parts - 1) / parts;
}

struct Level {
  int axis;
  int64_t step, count;
  LoopKind kind = LoopKind::serial;

  bool is_loop() const { return kind == LoopKind::serial && count > 1; }
};

struct Nesting {
  // Outermost first: those that are rolled, then those that are unrolled, and then the lanes.
  std::vector<Level> levels = {};
  int fused = 0;                        // This many axes before that of the lanes are one with it, and have no levels.
  double instructions = 0, cycles = 0;  // What cost_model.h makes of it, without memory and with it.

  // Null if it has no vectors.
  const Level* lanes() const {
    return !levels.empty() && levels.back().kind == LoopKind::vectorized ? &levels.back() : nullptr;
  }
  // How often what is inside this many levels runs.
  double runs(size_t depth) const;
  // How many levels are round the outermost place where the accesses of a stream could stand.
  size_t depth_of(const Stream& stream) const;
  // How many of the tensor's first axes it leaves whole, and outermost in their order.
  int whole_axes(const Workload& work) const;
  // How many are outside all that reduce, or are unrolled or vectorized. Threads can share any of those.
  int64_t outer_levels(const Workload& work) const;
  // The iterations of the longest.
  int64_t tasks(const Workload& work) const;
};

// Makes a Nesting from the inside out.
class NestingBuilder {
 public:
  explicit NestingBuilder(const Workload& work) : work_(&work), covered_(work.axes.size(), 1) {}

  // How often a loop over all the rest of an axis would run.
  int64_t rest(int axis) const { return (work_->axes[axis].extent + covered_[axis] - 1) / covered_[axis]; }
  int64_t covered(int axis) const { return covered_[axis]; }
  // Puts a loop round those so far. It is no longer than the rest of its axis.
  NestingBuilder& add(int axis, int64_t count, LoopKind kind);
  // A rolled loop of at most this many iterations, which cuts the rest of its axis into equal blocks.
  NestingBuilder& add_block(int axis, int64_t most);
  NestingBuilder& add_rest(int axis) { return add(axis, rest(axis), LoopKind::serial); }
  Nesting nesting() const;

 private:
  const Workload* work_;
  std::vector<int64_t> covered_;
  std::vector<Level> inner_first_;
};

}  // namespace taut::detail
