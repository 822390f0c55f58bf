// Two climbers each try a few random moves, and keep what is faster. One is the best so far. The other, the rover,
// starts from a schedule that has lost, though not by much, since a new tile or a new place seldom wins before the rest
// has been fitted to it. It is given up when it stops gaining.
#include "autoschedule/search/search.h"

#include "autoschedule/search/moves.h"
#include "runtime/interruption.h"
#include "schedule/trace.h"

namespace taut::detail {
namespace {

struct WeightedMove {
  void (*make)(Variation&);
  double weight;
  bool is_leap = false;
};
constexpr auto all_moves = std::to_array<WeightedMove>({
    {move_stage, 6, true},
    {take_in_producers, 4, true},
    {redraw_loops, 3, true},
    {turn_lanes, 3, true},
    {group_steps, 4, true},
    {copy_operand, 1.5, true},
    {copy_result, 0.5, true},
    {block_loop, 4, true},
    {resize_tile, 10},
    {move_loop, 4},
    {unroll_loop, 4},
    {widen_loop, 8},
    {flip_tail, 1},
    {share_loop, 2},
    {drop_call, 3},
    {slide_window, 1},
    {change_layout, 2},
    {change_prefetch, 3},
});

constexpr double slowest_rover = 1.35;
constexpr int rover_patience = 12;
constexpr int most_duds_in_a_row = 2000;

// A stage at root, the likelier the longer it takes.
size_t root_by_time(const Contender& contender, std::mt19937_64& random) {
  const std::map<size_t, double> roots(contender.root_seconds().begin(), contender.root_seconds().end());
  if (roots.empty()) throw NoSuchMove();
  std::vector<double> weights;
  for (const auto& [root, seconds] : roots) weights.push_back(seconds + 1e-9);
  return std::next(roots.begin(), std::discrete_distribution<int>(weights.begin(), weights.end())(random))->first;
}

size_t hash_of_calls(const Trace& trace) { return std::hash<std::string>()(trace.as_python()); }

}  // namespace

Search::Search(std::shared_ptr<const TuningProblem> problem, SearchSpace space, const Trace& start, uint64_t seed)
    : problem_(std::move(problem)),
      space_(std::move(space)),
      random_(seed),
      best_{Contender(*problem_, start), {}},
      start_(best_.contender) {
  best_.workload = workload_of(Variation(space_, start, {}, random_).s, space_.sizes, space_.target);
  start_.time();
  expected_ = outputs_of_last_run(*problem_);
  seen_ = {hash_of_calls(start), start_.hash()};
}

bool Search::is_exhausted() const { return duds_in_a_row_ > most_duds_in_a_row; }

Variation Search::varied(const Point& parent) {
  Variation v(space_, parent.contender.trace(), parent.workload, random_);
  std::vector<double> weights;
  for (const WeightedMove& move : all_moves) weights.push_back(move.weight);
  std::discrete_distribution<size_t> some_move(weights.begin(), weights.end());

  v.focus_in(root_by_time(parent.contender, random_));
  for (int64_t left = v.one_of({1, 1, 1, 1, 2, 2, 2, 3}); left > 0; --left) {
    const WeightedMove& move = all_moves[v.data().is_inlined() ? 0 : some_move(random_)];
    move.make(v);
    v.has_leapt = v.has_leapt || move.is_leap;
    if (left > 1 && v.chance(0.4)) v.focus_in(v.root_of(v.data()).number);
  }
  return v;
}

std::optional<Search::Proposal> Search::propose(TrialCounts& counts) try {
  stop_if_interrupted();
  ++duds_in_a_row_;
  const bool is_from_rover = rover_ && random_() % 5 < 2;
  const Variation v = varied(is_from_rover ? *rover_ : best_);
  Proposal proposal{v.trace(), {}, is_from_rover, v.has_leapt};
  if (!seen_.insert(hash_of_calls(proposal.trace)).second) return {};
  proposal.workload = workload_of(v.s, space_.sizes, space_.target);
  if (!cannot_win(proposal.workload, best_.workload)) return proposal;
  ++counts.pruned;
  return {};
} catch (const NoSuchMove&) {
  return {};
} catch (const Error&) {
  return {};
}

bool Search::try_out(const Proposal& proposal, TrialCounts& counts) try {
  Point point{Contender(*problem_, proposal.trace, start_.largest_rival()), proposal.workload};
  if (!seen_.insert(point.contender.hash()).second) return false;
  duds_in_a_row_ = 0;
  ++counts.timed;
  point.ratio = race(point.contender, best_.contender);
  if (point.ratio < 1) {
    // Few lanes, or one running total, would lose digits of a long sum.
    point.contender.time();
    if (!outputs_agree(*problem_, expected_)) return false;
    ratio_ *= point.ratio;
    if (rover_) rover_->ratio /= point.ratio;
    best_ = std::move(point);
    return true;
  }
  if (rover_ && proposal.is_from_rover) {
    const bool has_gained = point.ratio < 0.99 * rover_->ratio;
    rover_failures_ = has_gained ? 0 : rover_failures_ + 1;
    if (point.ratio <= rover_->ratio) rover_ = std::move(point);
    if (rover_failures_ > rover_patience) rover_.reset();
  } else if (!rover_ && point.ratio < slowest_rover && proposal.is_leap) {
    rover_ = std::move(point);
    rover_failures_ = 0;
  }
  return false;
} catch (const Error&) {
  ++counts.pruned;
  return false;
}

bool Search::step(const TrialFarm* farm, TrialCounts& counts) {
  if (!farm) {
    const std::optional<Proposal> proposal = propose(counts);
    return proposal && try_out(*proposal, counts);
  }
  std::vector<Proposal> proposals;
  std::vector<Trace> traces;
  for (const size_t wanted = farm->batch(); proposals.size() < wanted && !is_exhausted();) {
    if (std::optional<Proposal> proposal = propose(counts)) {
      traces.push_back(proposals.emplace_back(std::move(*proposal)).trace);
      duds_in_a_row_ = 0;
    }
  }
  if (proposals.empty()) return false;
  const std::vector<double> ratios = farm->time(problem_, best(), traces);
  counts.timed += std::ranges::count_if(ratios, [](double ratio) { return std::isfinite(ratio); });

  // Only the fastest is timed again here, where it becomes the best or else may become the rover.
  const auto fastest = std::ranges::min_element(ratios);
  TrialCounts again;
  return *fastest < slowest_rover && try_out(proposals.at(fastest - ratios.begin()), again);
}

}  // namespace taut::detail
