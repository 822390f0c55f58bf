// Which elements a stage reads, computes and holds, found by running its loops.
#pragma once

#include <optional>
#include <vector>

#include "explain/loop_interpreter.h"

namespace taut::detail {

// A set of row-major positions. Most come in stretches, and are kept so.
class ElementSet {
 public:
  struct Stretch {
    int64_t begin, end;
  };

  void add(const Stretch& stretch) {
    if (stretches_.empty() || stretches_.back().end != stretch.begin) stretches_.push_back(stretch);
    stretches_.back().end = stretch.end;
  }
  void add(int64_t position) { add(Stretch{position, position + 1}); }
  void add(const ElementSet& other);
  // Sorts the stretches and joins those that touch. Gives the number of elements.
  int64_t merge();
  const std::vector<Stretch>& stretches() const { return stretches_; }

 private:
  std::vector<Stretch> stretches_;
};

// One iteration of the loop at which a stage is computed.
struct Snapshot {
  Iteration iteration;
  ElementSet read = {}, computed = {}, held = {};  // `held` includes the others.
};

// Totals over all iterations.
struct Counts {
  double iterations = 0, computed = 0;
  double read = 0, most_read = 0;  // The distinct elements that an iteration reads: their sum and their maximum.
  ElementSet ever_read = {};       // Incomplete if sampled.
  bool sampled = false;
};

// Of one realization.
class FootprintCounter {
 public:
  FootprintCounter(const Realization& realization, const Plan& plan, const Sizes& sizes);

  const std::vector<int64_t>& shape() const { return shape_; }
  // The number of elements of the tensor.
  double volume() const;
  bool depends_on_data() const;
  bool has_indices_from_data() const;

  // Visits about `work_limit` loop iterations, and samples if the stage has more.
  Counts count(int64_t work_limit);
  // An iteration that reads something, about this share of the way through. None if that is too much work.
  std::optional<Snapshot> snapshot(double share, int64_t work_limit);

 private:
  void add_iteration(Counts& counts, double weight, int64_t& budget);
  Counts count_a_sample(int64_t work_limit);

  std::vector<int64_t> shape_;
  double capacity_;  // The most elements that one iteration can read.
  LoopInterpreter iterations_;
  std::vector<LoopInterpreter> reading_, computing_, holding_;
};

}  // namespace taut::detail
