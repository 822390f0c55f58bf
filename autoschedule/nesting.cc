#include "autoschedule/nesting.h"

#include <algorithm>
#include <span>
#include <tuple>

namespace taut::detail {

double Nesting::runs(size_t depth) const {
  double count = 1;
  for (const Level& level : std::span(levels).first(depth)) count *= static_cast<double>(level.count);
  return count;
}

size_t Nesting::depth_of(const Stream& stream) const {
  size_t depth = levels.size();
  while (depth > 0 && !(levels[depth - 1].is_loop() && stream.along[levels[depth - 1].axis].moves())) --depth;
  return depth;
}

int Nesting::whole_axes(const Workload& work) const {
  int d = 0;
  const auto is_whole = [&] { return std::ranges::count(levels, d, &Level::axis) == 1 && !work.axes[d].reduces; };
  while (d < work.rank && d < std::ssize(levels) && levels[d].axis == d && is_whole()) ++d;
  return d;
}

int64_t Nesting::outer_levels(const Workload& work) const {
  const auto is_outer = [&](const Level& level) {
    return level.kind == LoopKind::serial && !work.axes[level.axis].reduces;
  };
  return std::ranges::find_if_not(levels, is_outer) - levels.begin();
}

int64_t Nesting::tasks(const Workload& work) const {
  int64_t most = 1;
  for (const Level& level : std::span(levels).first(outer_levels(work))) most = std::max(most, level.count);
  return most;
}

NestingBuilder& NestingBuilder::add(int axis, int64_t count, LoopKind kind) {
  if (work_->axes[axis].is_constant) count = std::min(count, rest(axis));
  inner_first_.push_back({axis, covered_[axis], count, kind});
  covered_[axis] *= count;
  return *this;
}

NestingBuilder& NestingBuilder::add_block(int axis, int64_t most) {
  return add(axis, work_->axes[axis].is_constant ? equal_parts(rest(axis), most) : most, LoopKind::serial);
}

Nesting NestingBuilder::nesting() const {
  Nesting nesting{{inner_first_.rbegin(), inner_first_.rend()}};
  // Copies whose results lie side by side must follow one another to be stored together.
  std::ranges::stable_sort(nesting.levels, {}, [&](const Level& level) {
    const bool is_copy = level.kind == LoopKind::unrolled;
    return std::tuple(level.kind == LoopKind::vectorized, is_copy,
                      is_copy && !work_->axes[level.axis].reduces ? level.axis + 1 : 0);
  });
  return nesting;
}

}  // namespace taut::detail
