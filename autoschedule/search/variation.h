// A schedule that is being changed at random.
#pragma once

#include <random>
#include <span>

#include "autoschedule/search/effort.h"
#include "autoschedule/search/trace_edit.h"

namespace taut::detail {

// What all the variations of one search share.
struct SearchSpace {
  Schedule given;
  std::vector<bool> is_free;  // By stage of the graph.
  ExprMap sizes;
  Target target;
  int threads;
  bool is_unit;  // Its outputs are read again at once.
};

// A move that does not apply throws this, or else the Error of a primitive.
struct NoSuchMove {};

// Each `edit` replays the trace, so a stage is held by its number, and tensors and loops are asked for again.
class Variation {
 public:
  Variation(const SearchSpace& space, const Trace& trace, Effort effort, std::mt19937_64& random);

  const SearchSpace& space;
  Schedule s;
  std::vector<Tensor> precomputed;
  size_t focus = 0;  // The stage that the next move is about.

  Trace trace() const;
  const StageData& stage(size_t number) const {
    return number < s->by_number.size() ? s->stage_of(s->by_number[number]) : throw NoSuchMove();
  }
  const StageData& data() const { return stage(focus); }
  Stage handle() const { return s[data().tensor()]; }

  // Whether the search may change it.
  bool is_free(const StageData& stage) const;
  bool is_constant(const Tensor& tensor) const;
  // The stage that it is computed in, and the one at root that that is in. An inlined stage goes with a reader.
  const StageData* host_of(const StageData& stage) const;
  const StageData& root_of(const StageData& stage) const;
  std::vector<const StageData*> readers_of(const StageData& stage) const;
  // What it reads from memory, through the stages that are inlined.
  std::vector<Tensor> stored_sources(const StageData& stage) const;
  // About how often each of a stage's axes runs, and each of its loops.
  ExprMap root_extents(const StageData& stage) const;
  std::vector<int64_t> extents_of(const StageData& stage) const;
  // Brings those up to date, after stages have moved.
  void infer_regions() { effort_ = effort_of(s, space.sizes, space.target); }
  int64_t lanes() const { return space.target.lanes(data().definition->types[0]); }

  // The positions in the trace of the search's own calls that a test picks. Those that `rfactor` rests on are not its
  // own: they keep a long sum accurate.
  using Test = std::function<bool(const Instruction&)>;
  std::vector<size_t> find(const Test& test) const;
  const Instruction& call(size_t position) const { return *s->instructions[position]; }
  void edit(const std::vector<size_t>& positions, const std::function<void(Instruction&)>& change);
  void erase(const std::vector<size_t>& positions);
  // Erases the calls of some primitives on the stage in focus, and says whether it had any.
  bool undo(std::initializer_list<Primitive> primitives);

  bool chance(double probability) { return std::bernoulli_distribution(probability)(random_); }
  size_t below(size_t count) { return count == 0 ? throw NoSuchMove() : random_() % count; }
  template <class T>
  T one_of(const std::vector<T>& choices) {
    return choices[below(choices.size())];
  }
  int64_t one_of(std::initializer_list<int64_t> choices) { return one_of(std::vector(choices)); }
  // Puts the focus on a stage in a root, the likelier the more it does.
  void focus_in(size_t root);

 private:
  void load(const TraceData& trace, const std::vector<size_t>& erased);
  int64_t estimate(const Expr& extent) const;

  Effort effort_;
  std::mt19937_64& random_;
};

}  // namespace taut::detail
