// Runs the loops of a context without its values, to count the points and name the element at each.
//
// Expressions are compiled to instructions on registers, and each instruction goes in the outermost loop that has its
// operands. For the read P(y + k, x) of a tensor with 20 columns:
//
//   for y: for k: r0 = y + k, r1 = r0 * 20; for x: r2 = r1 + x; visit(r2)
//
// What needs data or floats is opaque: as a guard it holds, as an extent it is 1, and as an index it is a hash.
#pragma once

#include <functional>
#include <random>
#include <span>
#include <unordered_map>
#include <vector>

#include "bound/plan.h"
#include "explain/sizes.h"

namespace taut::detail {

// A value for each loop of a context.
using Iteration = std::vector<int64_t>;

class LoopInterpreter {
 public:
  enum class Visits : uint8_t {
    every_point,
    every_element,  // Skips points that differ only in loops which the indices do not use.
  };

  // The loops to run, and the element of a tensor of this shape that each point stands for.
  struct Input {
    Context context;
    size_t outer = 0;  // The first loops, whose values each run is given.
    std::vector<Expr> indices = {};
    std::vector<int64_t> shape = {};
    Visits visits = Visits::every_point;
  };

  LoopInterpreter(const Input& input, const Sizes& sizes);

  bool has_opaque_part() const { return has_opaque_part_; }
  bool has_opaque_index() const { return has_opaque_index_; }

  // Calls `visit` with the row-major position of each element. Each loop iteration takes 1 from the budget, and
  // the run stops when that is spent. Gives the share of the loops that it got through.
  template <class Visit>
  double run(std::span<const int64_t> outer, int64_t& budget, Visit visit) {
    std::ranges::copy(outer, registers_.begin());
    stopped_at_ = 1;
    if (enter(0)) run_loop(1, budget, visit);
    return stopped_at_;
  }

  // The rest is for an interpreter of every point, with no outer loops.
  Iteration iteration() const { return {registers_.begin(), registers_.begin() + std::ssize(levels_) - 1}; }
  // During a visit: the share of the loops that is done once it ends.
  double progress() const { return share_before(levels_.size()) + share_of_one_point(); }
  // Moves to a random point. Gives the number of points that it stands for, which is 0 if a guard fails.
  double draw(std::mt19937_64& random);
  // Moves to a point that `accept` likes, trying each loop from this share of its extent on; from 1, backwards.
  bool seek(double share, int64_t& budget, const std::function<bool()>& accept);

 private:
  using Register = uint32_t;

  struct Instruction {
    Op op;  // Op::call stands for a hash of two operands.
    DType type;
    Register result, a, b, c;
  };

  // What is computed and tested inside one loop. The first level is outside all of them.
  struct Level {
    Register variable = 0, extent = 0;
    std::vector<Instruction> instructions = {};
    std::vector<Register> guards = {};
  };

  // A compiled expression.
  struct Value {
    Register place;
    size_t level = 0;  // The innermost one that it depends on.
    bool opaque = false;
  };

  Value compile(const Expr& root);
  Value compile_node(const Expr& e);
  Value constant(int64_t number);
  Value emit(Op op, DType type, const Value& a, const Value& b, const Value& c);
  Value emit(Op op, const Value& a, const Value& b) { return emit(op, DType::i64, a, b, b); }
  Register compile_position(const std::vector<Value>& indices, const std::vector<int64_t>& shape);

  // Runs a level's instructions, and says whether its guards hold.
  bool enter(size_t level);
  bool seek_from(size_t level, double share, int64_t& budget, const std::function<bool()>& accept);
  // The share of all the points that come before the present iteration of the first levels.
  double share_before(size_t levels) const;
  double share_of_one_point() const;

  // Says whether it visited a point.
  template <class Visit>
  bool run_loop(size_t level, int64_t& budget, Visit& visit) {
    if (level == levels_.size()) {
      visit(registers_[position_]);
      return true;
    }
    bool visited = false;
    const int64_t extent = registers_[levels_[level].extent];
    const bool one_visit_will_do = level >= first_repeating_;
    for (int64_t i = 0; i < extent && stopped_at_ == 1 && !(visited && one_visit_will_do); ++i) {
      registers_[levels_[level].variable] = i;
      if (--budget < 0) {
        stopped_at_ = share_before(level + 1);
      } else if (enter(level)) {
        visited |= run_loop(level + 1, budget, visit);
      }
    }
    return visited;
  }

  std::vector<int64_t> registers_;  // The loops come first.
  std::vector<Level> levels_;
  std::unordered_map<Expr, Value> values_;
  size_t first_repeating_ = 0;  // From this level inwards the element stays the same.
  Register position_ = 0;
  double stopped_at_ = 1;  // Below 1 once the budget is spent.
  bool has_opaque_part_ = false, has_opaque_index_ = false;
};

}  // namespace taut::detail
