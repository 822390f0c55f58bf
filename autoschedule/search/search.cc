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
  bool is_leap = false;  // Small steps would not simply undo it.
};
constexpr auto all_moves = std::to_array<WeightedMove>({
    // clang-format off
    {move_stage, 5, true}, {take_in_producers, 4, true}, {redraw_loops, 3, true}, {turn_lanes, 2, true},
    {group_steps, 2, true}, {copy_operand, 1, true}, {copy_result, 1, true}, {block_loop, 3, true},
    {feed_tiles, 2, true},
    {resize_tile, 8}, {move_loop, 4}, {unroll_loop, 3}, {widen_loop, 3}, {flip_tail, 0.5}, {share_loop, 2},
    {drop_call, 2}, {slide_window, 1}, {change_layout, 2}, {change_prefetch, 3},
    // clang-format on
});

constexpr double slowest_rover = 1.35;
constexpr int rover_patience = 8;
constexpr int attempts_at_a_move = 8;
constexpr int most_duds_in_a_row = 300;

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
  best_.effort = effort_of(Variation(space_, start, {}, random_).s, space_.sizes, space_.target);
  for (const WeightedMove& move : all_moves) weights_.push_back(move.weight);
  start_.time();
  expected_ = outputs_of_last_run(*problem_);
  seen_ = {hash_of_calls(start), start_.hash()};
}

bool Search::is_exhausted() const { return duds_in_a_row_ > most_duds_in_a_row; }

size_t Search::some_move() { return std::discrete_distribution<size_t>(weights_.begin(), weights_.end())(random_); }

// A move that has paid is tried more often, and one that has not a little less.
void Search::reward(size_t move, double ratio) {
  const double usual = all_moves[move].weight;
  weights_[move] = std::clamp(weights_[move] * (ratio < 1 ? 1.2 + (5 * (1 - ratio)) : 0.93), usual / 4, usual * 4);
}

std::optional<Search::Proposal> Search::vary(const Point& parent, size_t first_move, TrialCounts& counts) try {
  Variation v(space_, parent.contender.trace(), parent.effort, random_);
  v.focus_in(root_by_time(parent.contender, random_));
  if (v.data().is_inlined() && all_moves[first_move].make != move_stage) return {};
  all_moves[first_move].make(v);
  for (int more = 0; more < 2 && v.chance(0.25); ++more) {
    if (v.chance(0.4)) v.focus_in(v.root_of(v.data()).number);
    all_moves[some_move()].make(v);
  }
  Proposal proposal{v.trace(), {}, first_move, &parent != &best_};
  if (!seen_.insert(hash_of_calls(proposal.trace)).second) return {};
  proposal.effort = effort_of(v.s, space_.sizes, space_.target);
  if (!cannot_win(proposal.effort, best_.effort)) return proposal;
  ++counts.pruned;
  return {};
} catch (const NoSuchMove&) {
  return {};
} catch (const Error&) {
  return {};
}

// A move gets several attempts, or the ones that are seldom legal would hardly ever be timed.
std::optional<Search::Proposal> Search::propose(TrialCounts& counts) {
  stop_if_interrupted();
  ++duds_in_a_row_;
  const Point& parent = rover_ && random_() % 3 == 0 ? *rover_ : best_;
  const size_t move = some_move();
  std::optional<Proposal> proposal;
  for (int attempt = 0; attempt < attempts_at_a_move && !proposal; ++attempt) proposal = vary(parent, move, counts);
  return proposal;
}

bool Search::try_out(const Proposal& proposal, TrialCounts& counts) try {
  Point point{Contender(*problem_, proposal.trace, start_.largest_rival()), proposal.effort};
  if (!seen_.insert(point.contender.hash()).second) return false;
  duds_in_a_row_ = 0;
  ++counts.timed;
  point.ratio = race(point.contender, best_.contender);
  reward(proposal.move, point.ratio);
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
  } else if (!rover_ && point.ratio < slowest_rover && all_moves[proposal.move].is_leap) {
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
