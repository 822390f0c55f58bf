// Lists the candidates for a stage's loops. Each is one pick from each of these, and the cost model ranks them:
//
//   lanes       along any axis, or a few contiguous ones; up to four vectors, or eight that make a whole row
//   cycles      unrolled or not: i % 2, interleaved colours, a small window
//   partner     another axis, a few steps of which are unrolled, so that they share loads or make a square to transpose
//   order       that of the definition; or one loop innermost; or rows inside the reduction, which sweeps over memory
#include "autoschedule/ranking.h"

#include <algorithm>
#include <numeric>
#include <ranges>
#include <span>

#include "autoschedule/cost_model.h"

namespace taut::detail {
namespace {

// LLVM takes too long over more nodes than these. Most of those in a cycle fold away.
constexpr int64_t most_vectorized_nodes = 1000, most_nodes_in_cycles = 12'000;
constexpr int64_t most_copies_of_a_body = 64;
constexpr int64_t largest_window = 9, widest_map_bytes = 128;
// With this many vectors in a row, a last one that is part empty hardly matters.
constexpr int64_t vectors_in_a_long_row = 8;
constexpr int64_t vectors_in_a_sweep = 256, rows_in_a_sweep = 4, least_swept_steps = 28;
// Each axis multiplies the candidates, so only this many of the last ones get a say.
constexpr int most_axes_to_vary = 5;
constexpr double price_of_one_task = 0.5;
// In a near tie the order of the definition wins, in which the stages before and after it go too.
constexpr double price_of_reordering = 1.1;
// A stage may be this much slower for the sake of others that are computed in its loops, and so stay in the cache.
constexpr double price_of_sharing_loops = 1.3;

Nesting priced(const Workload& work, Nesting nesting, const Target& target) {
  nesting.instructions = instruction_cycles(work, nesting, target);
  nesting.cycles = overlapped(nesting.instructions, memory_cycles(work, nesting, target));
  // Threads can take blocks of a reduction, but not of a scan.
  if (work.is_scan) nesting.cycles *= 1 + (price_of_one_task / static_cast<double>(nesting.tasks(work)));
  return nesting;
}

// The same work with two neighbouring axes as one, if every stream goes on from each step of the outer to the next.
std::optional<Workload> with_axes_fused(Workload work, int outer, int inner) {
  const auto is_plain = [](const WorkAxis& axis) { return axis.is_constant && axis.period == 1; };
  const int64_t extent = work.axes[inner].extent;
  const auto goes_on = [&](const Stream& stream) {
    const Motion& step = stream.along[inner];
    return step == Motion{step.distance} && stream.along[outer] == Motion{step.distance * extent};
  };
  const bool are_alike =
      (outer < work.rank) == (inner < work.rank) && work.axes[outer].reduces == work.axes[inner].reduces;
  if (!are_alike || !work.has_fixed_ranges || !is_plain(work.axes[outer]) || !is_plain(work.axes[inner])) return {};
  if (work.axes[outer].extent > 1 && (work.has_borders || !std::ranges::all_of(work.streams, goes_on))) return {};
  work.axes[inner].extent *= std::exchange(work.axes[outer].extent, 1);
  return work;
}

// The candidates whose lanes run along one axis.
class CandidateLister {
 public:
  CandidateLister(const Workload& work, const Target& target, int along, int fused, std::vector<Nesting>& all)
      : work_(work),
        target_(target),
        along_(along),
        fused_(fused),
        lanes_(work.lanes_along(along, target.vector_bytes)),
        all_(all) {
    for (int d = 0; d < std::ssize(work.axes); ++d) {
      if (d >= along - fused && d < along) continue;
      (work.axes[d].reduces ? reducing_ : spatial_).push_back(d);
    }
    std::ranges::copy_if(spatial_ | std::views::reverse, std::back_inserter(others_),
                         [&](int d) { return d != along && work.axes[d].extent > 1 && !work.axes[d].bounds_a_range; });
    others_.resize(std::min<size_t>(others_.size(), most_axes_to_vary - 1));
  }

  void list() {
    for (int64_t vectors = 1; may_have(vectors); vectors *= 2) {
      for (const NestingBuilder& body : with_cycles(vectors * lanes_)) {
        with_windows(body);
        for (const int partner : others_) with_partner(body, partner);
      }
    }
  }

 private:
  bool may_have(int64_t vectors) const {
    const WorkAxis& axis = work_.axes[along_];
    if (vectors == 1) return true;
    if (vectors / 2 * lanes_ >= axis.extent) return false;
    if (reducing_.empty()) {
      return work_.operations >= long_chain && work_.nodes <= most_repeated_nodes &&
             vectors * target_.vector_bytes <= widest_map_bytes;
    }
    return vectors <= 4 || (vectors == 8 && !axis.reduces && axis.extent <= vectors * lanes_);
  }

  // That of the choices along an axis, and of the reads too if it has the lanes.
  int64_t cycle_along(int d) const {
    int64_t period = work_.axes[d].period;
    for (const Stream& stream : work_.streams) {
      const int64_t both = std::lcm(period, stream.along[d].period);
      if (d == along_ && both <= longest_period) period = both;
    }
    return work_.is_scan && work_.axes[d].reduces ? 1 : period;
  }

  std::vector<NestingBuilder> with_cycles(int64_t width) const {
    std::vector<NestingBuilder> bodies{NestingBuilder(work_).add(along_, width, LoopKind::vectorized)};
    NestingBuilder body(work_);
    int64_t copies = 1;
    const auto unroll = [&](int d, int64_t count) {
      if (count == 1 || copies * count > most_copies_of_a_body || copies * count * work_.nodes > most_nodes_in_cycles) {
        return;
      }
      body.add(d, count, LoopKind::unrolled);
      copies *= count;
    };
    auto list_if_new = [&, listed = copies]() mutable {
      if (std::exchange(listed, copies) < copies) {
        bodies.push_back(NestingBuilder(body).add(along_, width, LoopKind::vectorized));
      }
    };
    // Short axes after the lanes' lie side by side in the result. Those around a reduction's lanes may share its loads.
    for (const int d : others_) {
      const WorkAxis& axis = work_.axes[d];
      const bool helps = along_ < work_.rank ? d > along_ : shares_loads_along(d);
      if (helps && axis.is_constant && axis.extent <= longest_period) unroll(d, axis.extent);
    }
    list_if_new();
    for (const int d : others_) {
      if (body.covered(d) == 1) unroll(d, cycle_along(d));
    }
    list_if_new();
    if (cycle_along(along_) < work_.axes[along_].extent) unroll(along_, cycle_along(along_));
    list_if_new();
    return bodies;
  }

  // Whether steps along an axis load some of the same elements, or divide their indices alike.
  bool shares_loads_along(int d) const {
    const auto shares = [&](const Stream& stream) {
      const int64_t distance = stream.along[d].distance;
      const auto is_next_tap = [&](int64_t tap) { return std::ranges::count(stream.taps, tap + distance) > 0; };
      const auto slides = [&](int k) {
        const int64_t step = stream.along[k].distance;
        return step != 0 && distance % step == 0 && std::abs(distance / step) < work_.axes[k].extent;
      };
      if (!stream.along[d].moves()) return stream.along[along_].moves() || !reducing_.empty();
      return stream.along[d].run > 1 || std::ranges::any_of(stream.taps, is_next_tap) ||
             std::ranges::any_of(reducing_, slides);
    };
    return std::ranges::any_of(std::span(work_.streams).subspan(1), shares);
  }

  // Whether it fills the gaps between the lanes of some stream.
  bool fills_gaps_along(int d) const {
    return std::ranges::any_of(work_.streams, [&](const Stream& stream) {
      return std::abs(stream.along[along_].over(1)) > 1 && std::abs(stream.along[d].over(2)) <= 2 &&
             stream.along[d].moves();
    });
  }

  void with_partner(const NestingBuilder& body, int d) {
    if (body.covered(d) > 1) return;
    std::vector<int64_t> counts;
    if (fills_gaps_along(d)) counts.push_back(lanes_);
    if (work_.nodes <= most_repeated_nodes && shares_loads_along(d)) {
      const int64_t most = reducing_.empty() ? 4 : target_.vector_registers / 2;
      for (const int64_t count : {int64_t{2}, int64_t{4}, equal_parts(work_.axes[d].extent, most)}) {
        counts.push_back(count);
      }
    }
    std::ranges::sort(counts);
    counts.erase(std::ranges::unique(counts).begin(), counts.end());
    for (const int64_t count : counts) with_windows(NestingBuilder(body).add(d, count, LoopKind::unrolled));
  }

  // With each number of the last reduction axes unrolled.
  void with_windows(NestingBuilder body) {
    with_orders(body);
    int64_t taps = 1;
    for (const int d : std::views::reverse(reducing_)) {
      const WorkAxis& axis = work_.axes[d];
      if (d == along_ || d < work_.rank || !axis.is_constant || work_.nodes > most_repeated_nodes) return;
      if (axis.extent == 1) continue;
      if (axis.bounds_a_range || axis.extent > largest_window / taps) return;
      taps *= axis.extent;
      with_orders(body.add(d, axis.extent, LoopKind::unrolled));
    }
  }

  void with_orders(const NestingBuilder& body) {
    finish(with_reductions(body), -1);
    const bool has_own_lanes = !work_.axes[along_].reduces;
    if (has_own_lanes && along_ != spatial_.back()) finish(with_reductions(body), along_);
    for (const int d : others_) {
      if (body.rest(d) == 1 || d == spatial_.back() || !(fills_gaps_along(d) || shares_loads_along(d))) continue;
      for (const int64_t vectors : {1, 2, 16}) {
        if (vectors > 1 && (!has_own_lanes || vectors >= body.rest(along_))) break;
        NestingBuilder block = with_reductions(body);
        finish(vectors > 1 ? block.add_block(along_, vectors) : block, d);
      }
    }
    if (has_own_lanes && !reducing_.empty() && body.rest(along_) > 1) in_sweeps(body);
  }

  void in_sweeps(NestingBuilder body) {
    // Threads can share a sweep only by taking blocks of the reduction.
    const auto is_constant = [&](int d) { return work_.axes[d].is_constant; };
    const bool may_share = work_.may_regroup && work_.states == 1 && std::ranges::all_of(reducing_, is_constant);
    double steps = 1;
    for (const int d : reducing_) steps *= static_cast<double>(work_.axes[d].extent);
    if (!work_.has_fixed_ranges || (!work_.is_scan && !may_share) || steps < least_swept_steps) return;
    if (!work_.is_scan && work_.nodes <= most_repeated_nodes && body.covered(reducing_.back()) == 1) {
      body.add(reducing_.back(), rows_in_a_sweep, LoopKind::unrolled);
    }
    finish(with_reductions(body.add_block(along_, vectors_in_a_sweep)), -1);
  }

  NestingBuilder with_reductions(NestingBuilder body) const {
    for (const int d : std::views::reverse(reducing_)) body.add_rest(d);
    return body;
  }

  // The registers that a reduction keeps from step to step.
  int64_t running_totals(const Nesting& nesting) const {
    int64_t count = reducing_.empty() ? 0 : work_.states;
    for (const Level& level : nesting.levels) {
      if (level.kind == LoopKind::vectorized) count *= (level.count + lanes_ - 1) / lanes_;
      if (level.kind == LoopKind::unrolled && !work_.axes[level.axis].reduces) count *= level.count;
    }
    return count;
  }

  // Adds the other loops in their own order, but for one that may be innermost.
  void finish(NestingBuilder nest, int innermost) {
    if (innermost >= 0) nest.add_rest(innermost);
    for (const int d : std::views::reverse(spatial_)) {
      if (d != innermost) nest.add_rest(d);
    }
    Nesting nesting = nest.nesting();
    int64_t copies = 1;
    for (const Level& level : nesting.levels) copies *= level.kind == LoopKind::unrolled ? level.count : 1;
    if (copies > most_copies_of_a_body || copies * work_.nodes > most_nodes_in_cycles) return;
    if (running_totals(nesting) >= target_.vector_registers && copies > 1) return;
    nesting.fused = fused_;
    all_.push_back(priced(work_, std::move(nesting), target_));
    if (innermost >= 0) all_.back().cycles *= price_of_reordering;
  }

  const Workload& work_;
  const Target& target_;
  int along_, fused_;
  int64_t lanes_;
  std::vector<Nesting>& all_;
  std::vector<int> spatial_, reducing_;
  std::vector<int> others_;  // The axes that may be unrolled or moved, last first.
};

bool may_have_lanes(const Workload& work, int d) {
  const WorkAxis& axis = work.axes[d];
  if (axis.extent < 2 || axis.bounds_a_range || work.nodes > most_vectorized_nodes) return false;
  const bool is_last = d + 1 == std::ssize(work.axes);
  return !axis.reduces || (work.may_regroup && (work.has_fixed_ranges || is_last));
}

Nesting as_defined(const Workload& work, const Target& target) {
  NestingBuilder nest(work);
  for (const bool reduces : {true, false}) {
    for (int d = static_cast<int>(work.axes.size()) - 1; d >= 0; --d) {
      if (reduces == (d >= work.rank)) nest.add_rest(d);
    }
  }
  return priced(work, nest.nesting(), target);
}

}  // namespace

Ranking::Ranking(Workload workload, const Target& target) : work(std::move(workload)) {
  int varied = 0;
  for (int along = static_cast<int>(work.axes.size()) - 1; along >= 0; --along) {
    if (!may_have_lanes(work, along) || (along < work.rank && ++varied > most_axes_to_vary)) continue;
    const int64_t lanes = work.lanes_along(along, target.vector_bytes);
    std::optional<Workload> joint = work;
    for (int fused = 0; joint; ++fused) {
      if (fused == 0 || work.axes[along - fused].extent > 1) {
        CandidateLister(*joint, target, along, fused, nestings_).list();
      }
      const int64_t extent = joint->axes[along].extent;
      const bool fills_vectors = extent >= vectors_in_a_long_row * lanes || extent % (4 * lanes) == 0;
      joint = fused < along && !fills_vectors ? with_axes_fused(*joint, along - fused - 1, along) : std::nullopt;
    }
  }
  nestings_.push_back(as_defined(work, target));
  std::ranges::stable_sort(nestings_, {}, &Nesting::cycles);
}

const Nesting& Ranking::best(int whole_axes) const {
  return *std::ranges::find_if(nestings_, [&](const Nesting& each) { return each.whole_axes(work) >= whole_axes; });
}

int Ranking::spare_axes() const {
  int most = 0;
  for (const Nesting& each : nestings_) {
    if (each.cycles <= price_of_sharing_loops * best().cycles) most = std::max(most, each.whole_axes(work));
  }
  return most;
}

const Nesting* Ranking::best_down(int axis) const {
  const auto goes_down = [&](const Nesting& each) {
    return (!each.lanes() || each.lanes()->axis > axis) &&
           std::ranges::equal(each.levels | std::views::take(axis + 1), std::views::iota(0, axis + 1), {},
                              &Level::axis);
  };
  const auto found = std::ranges::find_if(nestings_, goes_down);
  // In bands, little of what it reads comes from memory.
  return found != nestings_.end() && found->instructions <= price_of_sharing_loops * best().cycles ? &*found : nullptr;
}

}  // namespace taut::detail
