// The search for one problem's fastest schedule.
#pragma once

#include <unordered_set>

#include "autoschedule/search/problem.h"
#include "autoschedule/search/variation.h"

namespace taut::detail {

// Other machines, which sort out the traces that are worth timing here.
struct TrialFarm {
  // How many to hand it at once.
  std::function<size_t()> batch;
  // For each trace its time, where that of `best` is 1. It is infinite for one that has failed or was lost.
  std::function<std::vector<double>(const std::shared_ptr<const TuningProblem>& problem, const Trace& best,
                                    const std::vector<Trace>& traces)>
      time;
};

struct TrialCounts {
  int64_t timed = 0, pruned = 0;
};

class Search {
 public:
  Search(std::shared_ptr<const TuningProblem> problem, SearchSpace space, const Trace& start, uint64_t seed);

  // Tries one more schedule, or a batch of them if there is a farm, and says whether the best has changed.
  bool step(const TrialFarm* farm, TrialCounts& counts);

  const Trace& best() const { return best_.contender.trace(); }
  // The time of the best, where that of the start is 1.
  double ratio() const { return ratio_; }
  // Whether it has long found nothing new to try.
  bool is_exhausted() const;

 private:
  struct Point {
    Contender contender;
    Effort effort;
    double ratio = 1;  // To the best.
  };
  struct Proposal {
    Trace trace;
    Effort effort;
    size_t move;  // The first of those that made it.
    bool is_from_rover;
  };

  std::optional<Proposal> propose(TrialCounts& counts);
  bool try_out(const Proposal& proposal, TrialCounts& counts);
  std::optional<Proposal> vary(const Point& parent, size_t first_move, TrialCounts& counts);
  size_t some_move();
  void reward(size_t move, double ratio);

  std::shared_ptr<const TuningProblem> problem_;
  SearchSpace space_;
  std::mt19937_64 random_;
  std::vector<double> weights_;  // Of the moves.
  Point best_;
  std::optional<Point> rover_;
  int rover_failures_ = 0, duds_in_a_row_ = 0;
  Contender start_;
  std::vector<Array> expected_;
  double ratio_ = 1;
  std::unordered_set<size_t> seen_;
};

}  // namespace taut::detail
