// A graph to tune, and the schedules of it that are timed against one another.
#pragma once

#include <taut/kernel.h>

#include <cmath>
#include <optional>
#include <unordered_map>
#include <vector>

#include "te/expr/walk.h"

namespace taut::detail {

struct TuningProblem {
  Schedule given;  // Every trace starts with its directives.
  std::vector<Tensor> arguments;
  std::vector<Array> arrays;  // One for each argument.
  int threads = 1;
  // It is a unit of a model whose weights do not fit in the caches, so each run must fetch them from memory.
  bool has_cold_constants = false;
  ExprMap sizes = {};
};

// A schedule of a problem, compiled.
class Contender {
 public:
  // It refuses a program of more than `largest` nodes, before it compiles that.
  Contender(const TuningProblem& problem, Trace trace, int64_t largest = INT64_MAX);

  const Trace& trace() const { return trace_; }
  const Schedule& schedule() const { return schedule_; }
  // A program with more nodes would take long to compile, and hardly fit the cache of instructions.
  int64_t largest_rival() const;
  // Equal programs have the same.
  size_t hash() const;

  // The seconds of one run. The first call compiles, and gives up after one run if that takes a hopeless time.
  // A short `pace`, by default its own last time, has it warm the caches first. Two that are compared get the same, or
  // the one that is just short enough would win by that alone.
  double time(std::optional<double> pace = {}, double hopeless = HUGE_VAL) const;
  double last_time() const { return timed_->kernel.defined() ? timed_->seconds : time(); }
  // The least that each stage at root has taken in any timing so far, by its number.
  const std::unordered_map<size_t, double>& root_seconds() const { return timed_->roots; }
  Contender with_new_profile() const;

 private:
  struct Timed {
    Kernel kernel;
    double seconds = 0;
    std::unordered_map<size_t, double> roots = {};
  };
  double seconds_for(int64_t runs) const;

  const TuningProblem* problem_;
  Trace trace_;
  Schedule schedule_;
  Program program_;
  std::shared_ptr<Timed> timed_ = std::make_shared<Timed>();
};

// The challenger's time, where the champion's is 1: the median of some rounds in which they take turns.
double ratio_of_times(const Contender& challenger, const Contender& champion, int rounds);
// The same with as few rounds as show that the challenger is no faster. It is below 1 only if it has won again and
// again.
double race(const Contender& challenger, const Contender& champion);

// Copies of the outputs, as the last run has left them.
std::vector<Array> outputs_of_last_run(const TuningProblem& problem);
// Whether they differ from these by no more than regrouping a sum explains.
bool outputs_agree(const TuningProblem& problem, const std::vector<Array>& expected);

}  // namespace taut::detail
