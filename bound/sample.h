// The values of index expressions at some points of a loop nest, or at all of them if they are few.
//
//   for o in 0..2, i in 0..3, if 3 * o + i < 5:    (3 * o + i) / 2    has the values 0, 0, 1, 1, 2
//
// Trying a layout on numbers is far quicker than reasoning about it, and loses nothing to intervals. But only a
// complete sample proves anything. What any other suggests must be proved, or be safe if it is wrong.
#pragma once

#include <optional>
#include <unordered_map>
#include <vector>

#include "bound/dims.h"

namespace taut::detail {

// Sampling takes quadratic time in the number of loops.
inline constexpr size_t deepest_sampled_nest = 32;

class Sample {
 public:
  using Column = std::vector<int64_t>;  // A value for each point.

  // A nest that has more than `whole` points is thinned out to `iterations` of its outer loops, always the same ones,
  // with `inner` points in each.
  struct Limits {
    int64_t whole, iterations, inner;

    // For counting the points of a region of this size. The larger it is, the fewer iterations are taken.
    static Limits for_counting(int64_t size);
  };

  // Leaves out the loops that have no bearing on `wanted`, and the guards that need data. Null if an extent needs
  // data, or the nest is too deep.
  static std::optional<Sample> of(const Context& context, size_t outer, const std::vector<Expr>& wanted,
                                  const Limits& limits);

  size_t size() const { return size_; }
  bool is_complete() const { return has_all_iterations_ && has_all_inner_points_; }
  bool has_all_inner_points() const { return has_all_inner_points_; }

  // Null for an expression that needs data, floats or a loop that was left out.
  const Column* values_of(const Expr& e);

 private:
  void add_loop(const Expr& variable, const Column& extents, int64_t first_pick, int64_t count);
  void keep_where(const Expr& condition);
  void keep_points(const std::vector<size_t>& points);
  std::optional<Column> evaluate(const Expr& e);

  size_t size_ = 1;
  bool has_all_iterations_ = true, has_all_inner_points_ = true;
  std::unordered_map<Expr, Column> columns_;
};

// What some accesses touch in the sampled iterations of the outer loops. They really touch at least as much.
struct Touched {
  int64_t most = 0;                   // The distinct points in one iteration.
  int64_t total = 0;                  // The same, summed over the iterations.
  std::vector<int64_t> extents = {};  // Of the smallest box that fits round the points of each iteration.
  bool has_all_inner_points = true;
};

// `points` has the coordinates of a point for each access, over its loops. Null if they cannot be sampled.
std::optional<Touched> sample_touched(Accesses accesses, const std::vector<std::vector<Expr>>& points, size_t outer,
                                      const Sample::Limits& limits);

}  // namespace taut::detail
