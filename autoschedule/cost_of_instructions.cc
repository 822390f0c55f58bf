// What the body of a nest asks of a core. One step of the 6 x 2 tile of a matrix product on AVX2 has 12 multiply-adds,
// which take 6 cycles. That hides its 8 loads, and the 4 cycles that each sum waits for its last step.
#include <algorithm>
#include <bit>
#include <cmath>

#include "autoschedule/cost_model.h"

namespace taut::detail {
namespace {

constexpr double operations_per_cycle = 2, loads_per_cycle = 2, stores_per_cycle = 1;
// Of two bodies that both keep the arithmetic busy, the one with fewer accesses is a little faster.
constexpr double cycles_to_issue = 1.0 / 8;
constexpr double cycles_to_loop = 0.5, cycles_to_start_a_loop = 2;
constexpr double cycles_to_merge_lanes = 6, latency_of_a_scan_in_lanes = 12;
// The next chain of a reduction starts before this one ends, if they are no longer than this.
constexpr double overlapping_steps = 8;
// Each call must fetch its code, and larger code is slower to compile too.
constexpr double cycles_to_fetch_a_node = 2;
// An index that is divided takes these operations for one number, and for the lanes of a vector.
constexpr double scalar_division = 12, vector_division = 64;
constexpr double price_of_borders = 1.3, price_of_waiting = 0.25;
constexpr double operations_to_double = 4;  // One round of a scan in the lanes.
// As in codegen/access.cc and lower/bundles.cc.
constexpr int64_t most_shuffled_stride = 4, most_odd_columns = 7;

struct Ports {
  double operations = 0, loads = 0, stores = 0;

  void add(const Ports& other, double times = 1) {
    operations += times * other.operations;
    loads += times * other.loads;
    stores += times * other.stores;
  }
  double cycles(double latency = 0) const {
    return std::max({operations / operations_per_cycle, loads / loads_per_cycle, stores / stores_per_cycle, latency}) +
           ((loads + stores) * cycles_to_issue);
  }
};

// The loads or the stores that some vectors take, and the operations that put their lanes in place.
struct Moves {
  double count, shuffles;
};

double real(int64_t count) { return static_cast<double>(count); }

class BodyPricer {
 public:
  BodyPricer(const Workload& work, const Nesting& nesting, const Target& target)
      : work_(work), nesting_(nesting), levels_(nesting.levels), lanes_(nesting.lanes()), target_(target) {
    if (lanes_) {
      const int64_t native = work.lanes_along(lanes_->axis, target.vector_bytes);
      width_ = std::min(lanes_->count, native);
      vectors_ = std::ceil(real(lanes_->count) / real(native));
    }
    for (size_t k = 0; k < levels_.size(); ++k) {
      if (levels_[k].kind == LoopKind::unrolled) {
        (reduces(levels_[k]) ? chained_ : side_by_side_) *= real(levels_[k].count);
      }
      if (levels_[k].is_loop()) depth_ = k + 1;
    }
  }

  double cycles() const {
    Ports body = arithmetic();
    double outside = real(work_.nodes) * all_vectors() * cycles_to_fetch_a_node;
    for (const Stream& stream : work_.streams) {
      const bool is_result = &stream == work_.streams.data();
      const size_t depth = nesting_.depth_of(stream);
      const Ports ports = is_result ? writes(depth) : accesses(stream, false);
      // What the innermost loop does not move stays in registers, if it is little.
      if (depth < depth_ && (is_result || ports.loads <= real(target_.vector_registers) / 4)) {
        outside += ports.cycles() * runs(depth);
      } else {
        body.add(ports);
        if (depth_ > 0 && stream.along[levels_[depth_ - 1].axis].run > 0) body.operations += divisions(stream);
      }
    }
    if (depth_ > 0) outside += cycles_to_start_a_loop * runs(depth_ - 1);
    return (((body.cycles(latency()) * price_of_choices()) + cycles_to_loop) * runs(depth_)) + outside;
  }

 private:
  bool reduces(const Level& level) const { return work_.axes[level.axis].reduces; }
  double runs(size_t depth) const { return nesting_.runs(depth); }

  double all_vectors() const { return vectors_ * chained_ * side_by_side_; }

  // With the loads and stores of any states that the registers cannot hold.
  Ports arithmetic() const {
    double operations = work_.operations;
    if (operations >= long_chain) operations *= 1 + (price_of_waiting / vectors_);
    if (lanes_ && work_.axes[lanes_->axis].is_divided) operations += vector_division;
    if (work_.is_scan && lanes_ && reduces(*lanes_)) operations += operations_to_double * std::log2(real(width_));
    const double registers = (vectors_ * side_by_side_ * real(work_.states)) + 2;
    const double spills = 2 * chained_ * std::max(registers - real(target_.vector_registers), 0.0);
    return {operations * all_vectors(), spills, spills};
  }

  double latency() const {
    if (depth_ == 0 || !reduces(levels_[depth_ - 1])) return 0;
    const double step = work_.is_scan && lanes_ && reduces(*lanes_) ? latency_of_a_scan_in_lanes : work_.latency;
    const double steps = runs(depth_) / runs(work_.is_scan ? depth_ - 1 : nesting_.depth_of(work_.streams[0]));
    return step * chained_ * steps / (steps + overlapping_steps);
  }

  // Where a cycle is not unrolled, all its cases are computed.
  double price_of_choices() const {
    double price = 1;
    for (const Level& level : levels_) {
      const int64_t period = work_.axes[level.axis].period;
      if (level.kind == LoopKind::unrolled || level.step % period == 0) continue;
      const bool has_constant_masks = level.step * level.count % period == 0;
      if (&level == lanes_ && !has_constant_masks) price = std::max(price, work_.has_cases ? 3 : 1.5);
      if (work_.has_cases) price = std::max(price, &level == lanes_ ? 1.6 : 1.3);
    }
    return price * (work_.has_borders ? price_of_borders : 1);
  }

  // For the addresses of a stream whose index the innermost loop divides. Copies within one run share them.
  double divisions(const Stream& stream) const {
    const Level& loop = levels_[depth_ - 1];
    const Motion& motion = stream.along[loop.axis];
    if (motion.jump != 0) return 0;
    return scalar_division * (motion.run % loop.step == 0 ? 1 : real(std::ssize(starts_of(stream, true))));
  }

  // States that a reduction loop further out comes back to are loaded again.
  Ports writes(size_t depth) const {
    Ports ports = accesses(work_.streams[0], true);
    const auto comes_back = [&](const Level& level) { return level.is_loop() && reduces(level); };
    if (!work_.is_scan && lanes_ && reduces(*lanes_)) {
      ports.operations += side_by_side_ * (vectors_ + (cycles_to_merge_lanes * operations_per_cycle));
    }
    const auto outer = levels_.begin() + static_cast<int64_t>(work_.is_scan && depth > 0 ? depth - 1 : depth);
    if (std::any_of(levels_.begin(), outer, comes_back)) ports.add(accesses(work_.streams[0], false));
    return ports;
  }

  // The distinct offsets at which the copies of the body start their vectors, in order.
  std::vector<int64_t> starts_of(const Stream& stream, bool with_reductions) const {
    std::vector<int64_t> starts = stream.taps;
    for (const Level& level : levels_) {
      const Motion& motion = stream.along[level.axis];
      if (level.kind != LoopKind::unrolled || !motion.moves() || (reduces(level) && !with_reductions)) continue;
      const size_t before = starts.size();
      for (int64_t copy = 1; copy < level.count; ++copy) {
        for (size_t k = 0; k < before; ++k) starts.push_back(starts[k] + motion.over(copy * level.step));
      }
    }
    std::ranges::sort(starts);
    starts.erase(std::ranges::unique(starts).begin(), starts.end());
    return starts;
  }

  Ports accesses(const Stream& stream, bool are_stores) const {
    const Motion motion = lanes_ ? stream.along[lanes_->axis] : Motion();
    const double starts = real(std::ssize(starts_of(stream, true))), width = real(width_);
    Moves moves{starts, 0};
    if (motion.moves()) {
      const int64_t stride = std::abs(motion.over(lanes_->step)), span = lanes_->step * lanes_->count;
      const bool is_even = lanes_->step % motion.period == 0;
      const bool has_known_offsets = is_even || (span % motion.period == 0 && !motion.is_skewed);
      if (motion.is_indexed) {
        const bool has_instruction = target_.instructions.gather && stream.bytes >= 4;
        moves = {starts * width, has_instruction ? 0 : 2 * starts * width};
      } else if (!has_known_offsets || (motion.run > 0 && motion.run < span)) {
        moves = {starts * width, starts * (vector_division + (2 * width))};
      } else if (is_even && stride <= 1) {  // Seven lanes are pieces of four, two and one.
        const double pieces = std::popcount(static_cast<uint64_t>(width_));
        moves = {starts * pieces, starts * (motion.distance < 0 ? pieces : pieces - 1)};
      } else {
        moves = in_bundles(stream, std::max<int64_t>(stride, 1), is_even && may_bundle(), are_stores);
      }
      // A vector that straddles a jump is done twice, under masks.
      if (motion.run > span && motion.run % span != 0 && motion.jump == 0) {
        const double straddling = (stride > 1 ? 72 : 24) * width * real(span) / real(motion.run);
        moves.shuffles += starts * ((2 * scalar_division) + straddling);
      }
      moves = {moves.count * vectors_, moves.shuffles * vectors_};
    }
    return are_stores ? Ports{moves.shuffles, 0, moves.count} : Ports{moves.shuffles, moves.count, 0};
  }

  Moves in_bundles(const Stream& stream, int64_t stride, bool are_together, bool are_stores) const {
    const std::vector<int64_t> starts = starts_of(stream, false);
    Moves all{0, 0};
    for (size_t k = 0; k < starts.size();) {
      const int64_t columns = are_together ? bundle_at(starts, k, stride) : 1;
      const Moves one = strided(columns, stride, are_stores);
      all = {all.count + one.count, all.shuffles + one.shuffles};
      k += columns;
    }
    return {all.count * chained_moves(stream), all.shuffles * chained_moves(stream)};
  }

  // A choice among the lanes guards the loads, and each step of a scan is several statements.
  bool may_bundle() const {
    return !work_.is_scan && (!work_.has_cases || lanes_->step % work_.axes[lanes_->axis].period == 0);
  }

  // Each step of a reduction is a statement of its own, so no bundle spans two.
  double chained_moves(const Stream& stream) const {
    double count = 1;
    for (const Level& level : levels_) {
      if (level.kind == LoopKind::unrolled && reduces(level) && stream.along[level.axis].moves()) {
        count *= real(level.count);
      }
    }
    return count;
  }

  int64_t bundle_at(const std::vector<int64_t>& starts, size_t first, int64_t stride) const {
    int64_t count = 1;
    while (first + count < starts.size() && count < std::min(width_, stride) &&
           starts[first + count] == starts[first] + count) {
      ++count;
    }
    if (!std::has_single_bit<uint64_t>(width_)) return 1;
    return count == stride && count <= most_odd_columns ? count : static_cast<int64_t>(std::bit_floor<uint64_t>(count));
  }

  // For a bundle of vectors whose lanes lie this far apart.
  Moves strided(int64_t columns, int64_t stride, bool are_stores) const {
    const double count = real(columns), width = real(width_);
    if (columns == 1) {
      const bool is_shuffled = !are_stores && stride <= most_shuffled_stride;
      return is_shuffled ? Moves{real(stride), 2 * real(stride)} : Moves{width, 1.5 * width};
    }
    const double shuffles = count * (std::has_single_bit<uint64_t>(columns) ? std::log2(count) + 1 : count);
    return columns == stride ? Moves{count, shuffles} : Moves{width, shuffles + width - count};
  }

  const Workload& work_;
  const Nesting& nesting_;
  const std::vector<Level>& levels_;
  const Level* lanes_;
  const Target& target_;
  int64_t width_ = 1;  // The lanes in each register.
  double vectors_ = 1;
  double chained_ = 1, side_by_side_ = 1;  // The copies of the body along axes that reduce, and along others.
  size_t depth_ = 0;                       // The levels up to the innermost loop.
};

}  // namespace

double instruction_cycles(const Workload& work, const Nesting& nesting, const Target& target) {
  return BodyPricer(work, nesting, target).cycles();
}

}  // namespace taut::detail
