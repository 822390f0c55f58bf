// Lets a run skip the points that an earlier iteration has left in its buffer, and folds the buffer round them.
//
//   for y:                             becomes    P[3]
//     P[3]                                        for y:
//     for r in y..y + 3:                            for r in (y > 0 ? y + 2 : y)..y + 3:
//       P[r - y] = ...                                P[r % 3] = ...
//
// It rests on one invariant: after an iteration, all the points of its run are in the buffer, whether it computed them
// or skipped them. So an iteration may skip whatever lay in the run of an earlier one that ran, as long as folding has
// not overwritten it since. Each loop names one such earlier iteration, and verify_windows.cc proves the result.
#include "bound/window.h"

#include <fmt/ranges.h>

#include <span>

#include "bound/dims.h"
#include "bound/exact.h"
#include "runtime/limits.h"

namespace taut::detail {
namespace {

// The condition that an earlier iteration ran repeats the guards of the windows around, which repeat theirs in turn.
constexpr size_t most_nodes_in_a_condition = 128;
constexpr int64_t most_operations_for_a_motion = 20'000;

enum class Direction : uint8_t { unknown, up, down };

// How the run moves when one loop takes a step.
struct Motion {
  std::optional<size_t> dim = {};            // The one that moves, if just one does.
  Direction direction = Direction::unknown;  // Known if it provably never moves the other way.
  std::optional<Reuse> reuse = {};
  std::string_view obstacle = {};  // Why there is no reuse.
};

class WindowBuilder {
 public:
  WindowBuilder(const Run& run, const Realization& realization)
      : run_(run),
        realization_(realization),
        loops_(realization.around.loops),
        guards_(realization.around.with_window_guards().guards),
        facts_(realization.computed.facts()) {
    for (const Expr& guard : realization.around.window_guards) facts_.assume(guard);
    for (const Dim& dim : run.dims) {
      const Expr end = dim.origin + dim.size - 1;
      box_.push_back({facts_.simplify(dim.first.defined() ? max(dim.origin, dim.first) : dim.origin),
                      facts_.simplify(dim.last.defined() ? min(end, dim.last) : end)});
    }
  }

  Window build() const {
    std::vector<std::pair<size_t, Motion>> motions;
    std::vector<std::string> obstacles, sliding;
    Window window{.reuses = {}, .stored = run_.dims, .note = {}};
    for (size_t k = realization_.stored.loop_count(); k < loops_.size(); ++k) {
      if (loops_[k].extent.as_int() == 1) continue;
      const Motion motion = motion_along(k);
      const std::string name = name_of_loop(k);
      if (motion.reuse) {
        window.reuses.push_back(*motion.reuse);
        sliding.push_back(name);
      } else {
        obstacles.push_back(fmt::format("along {} {}", name, motion.obstacle));
      }
      // The loops outside the first one that saves work start afresh, and so need no room.
      if (!window.reuses.empty()) motions.emplace_back(k, motion);
    }
    if (window.reuses.empty()) {
      return stays_put(obstacles.empty() ? "the loops between its storage and its computation run once"
                                         : fmt::to_string(fmt::join(obstacles, "; ")));
    }
    std::optional<std::vector<Dim>> hull = hull_from(window.reuses[0].loop);
    if (!hull) return stays_put("no bound is known for what it would have to keep");

    window.stored = std::move(*hull);
    window.note = fmt::format("slides along {}", fmt::join(sliding, " and "));
    if (const std::optional<size_t> d = foldable_dim(motions)) fold(*d, window);
    if (!obstacles.empty()) window.note += fmt::format(", but {}", fmt::join(obstacles, "; "));
    return window;
  }

  // See hull_of_iterations. It fits the dims to a read of every point.
  std::optional<std::vector<Dim>> hull_from(size_t position) const {
    Access access{.level = {}, .context = realization_.around, .read = {}, .written = {}};
    std::vector<Expr> coordinates;
    ExprMap at_step;
    for (size_t d = 0; d < box_.size(); ++d) {
      const Dim& dim = run_.dims[d];
      const Expr step = new_variable("step");
      const Expr coordinate = at_step[dim.coordinate] = facts_.simplify(dim.origin + step);
      coordinates.push_back(coordinate);
      access.context.loops.push_back({step, dim.size});
      access.context.guards.insert(access.context.guards.end(), {box_[d].min <= coordinate, coordinate <= box_[d].max});
    }
    const Tensor tensor = realization_.stage->tensor();
    access.read = read(tensor, substitution(std::move(at_step))(run_.indices));
    access.facts = access.context.with_window_guards().facts();
    access.facts.assume(lies_within(indices_of(access.read), tensor.shape()));

    std::vector<Dim> hull;
    const std::array<const Access*, 1> accesses{&access};
    for (size_t d = 0; d < box_.size(); ++d) {
      const Dim& dim = run_.dims[d];
      const bool is_interval = run_.indices[dim.axis].same_as(dim.coordinate);
      const std::optional<Dim> fitted = is_interval ? fit_axis(accesses, dim.axis, position, Facts())
                                                    : fit_dim(accesses, {coordinates[d]}, position, Facts());
      if (!fitted) return std::nullopt;
      hull.push_back({dim.coordinate, fitted->origin, Facts().simplify(max(fitted->size, 0)), dim.axis});
    }
    return hull;
  }

 private:
  Window stays_put(const std::string& reason) const { return {{}, run_.dims, "does not slide: " + reason}; }

  // "y", or "C.y" if another loop between the storage and the computation has that name too.
  std::string name_of_loop(size_t position) const {
    const auto name = [](const Loop& loop) { return loop.variable->symbol->name; };
    const std::span<const Loop> between = std::span(loops_).subspan(realization_.stored.loop_count());
    if (std::ranges::count(between, name(loops_[position]), name) == 1) return name(loops_[position]);
    const Nest* nest = realization_.computed.nest;
    while (nest->realization->around.loops.size() > position) nest = nest->realization->computed.nest;
    return level_name({nest, position + 1 - nest->realization->around.loops.size()});
  }

  std::vector<size_t> dims_moved_by(const Loop& loop) const {
    std::vector<size_t> moved;
    for (size_t d = 0; d < box_.size(); ++d) {
      if (any_uses({box_[d].min, box_[d].max, run_.dims[d].origin}, loop.variable)) moved.push_back(d);
    }
    return moved;
  }

  // An iteration to compare with.
  struct Earlier {
    Expr variable;   // Of the loop that is one step back in it.
    ExprMap values;  // Of that loop, and of the inner ones that differ too.
    Expr ran;        // The condition that it ran.
    Facts facts;     // What is known where the loop is past its first iteration.
  };

  // One step back, with the inner loops that move the same dim at their ends. With rows split by 8, the iteration
  // before (outer, inner) along `outer` is (outer - 1, 7).
  Earlier iteration_before(size_t position, const std::vector<size_t>& moved) const {
    const Expr& variable = loops_[position].variable;
    ExprMap values{{variable, variable - 1}};
    std::vector<Expr> ran{variable > 0};
    for (size_t k = position + 1; k < loops_.size(); ++k) {
      const Loop& inner = loops_[k];
      const Expr extent = substitute(inner.extent, values);
      if (!moved.empty() && dims_moved_by(inner) == moved) values[inner.variable] = extent - 1;
      if (!extent.same_as(inner.extent)) ran.push_back(lies_within({substitute(inner.variable, values)}, {extent}));
    }
    std::ranges::copy(changed_by(values, guards_), std::back_inserter(ran));
    return {variable, values, conjunction(ran), facts_.assuming(variable > 0)};
  }

  // The conditions that differ in another iteration, as they are there.
  static std::vector<Expr> changed_by(const ExprMap& values, const std::vector<Expr>& conditions) {
    Rewriter back = substitution(values);
    std::vector<Expr> changed;
    for (const Expr& condition : conditions) {
      if (!back(condition).same_as(condition)) changed.push_back(back(condition));
    }
    return changed;
  }

  Motion motion_along(size_t position) const {
    const auto moves_slots = [&](const Loop& loop) { return any_uses(run_.indices, loop.variable); };
    if (std::any_of(loops_.begin() + static_cast<ptrdiff_t>(position), loops_.end(), moves_slots)) {
      return {.obstacle = "its slots come to stand for other elements"};
    }
    const std::vector<size_t> moved = dims_moved_by(loops_[position]);
    if (moved.size() > 1) return {.obstacle = "it moves on several axes at once"};

    const Earlier earlier = iteration_before(position, moved);
    const Expr& ran = earlier.ran;
    // A point that the run's own guards skipped then is not in the buffer.
    const Expr passed_guards = conjunction(changed_by(earlier.values, run_.guards));
    const auto has_effect = [](const auto& entry) { return entry.second->has_effect; };
    if (ran->has_effect || passed_guards->has_effect || std::ranges::any_of(earlier.values, has_effect)) {
      return {.obstacle = "data decides which iterations run"};
    }
    if (post_order({ran, passed_guards}).size() > most_nodes_in_a_condition) {
      return {.obstacle = "the condition that an earlier iteration ran is too long"};
    }

    Motion motion = moved.empty() ? Motion{.reuse = Reuse{position, earlier.values, !ran}}
                                  : motion_of_dim(moved[0], position, earlier);
    if (!motion.reuse) return motion;
    motion.reuse->fresh = facts_.simplify(motion.reuse->fresh || !passed_guards);
    if (!is_true(motion.reuse->fresh)) return motion;
    return {motion.dim, motion.direction, {}, "no iteration follows one that has its elements"};
  }

  // The prover cannot follow y / 2 + 2 * (y % 2), the second tap of a bilinear upsampling, so isl is asked next.
  bool isl_proves_after_first_iteration(const Expr& claim, const Expr& variable) const {
    Context context = realization_.around;
    context.guards.push_back(variable > 0);
    return decide(context, claim, most_operations_for_a_motion).answer == Answer::yes;
  }

  Direction direction_of(const Expr& before, const Expr& origin, const Earlier& earlier) const {
    if (earlier.facts.proves(before <= origin)) return Direction::up;
    if (earlier.facts.proves(origin <= before)) return Direction::down;
    if (isl_proves_after_first_iteration(before <= origin, earlier.variable)) return Direction::up;
    return isl_proves_after_first_iteration(origin <= before, earlier.variable) ? Direction::down : Direction::unknown;
  }

  Motion motion_of_dim(size_t d, size_t position, const Earlier& earlier) const {
    const Dim& dim = run_.dims[d];
    const Expr before = substitute(dim.origin, earlier.values);
    const Direction direction = direction_of(before, dim.origin, earlier);
    if (direction == Direction::unknown) return {d, direction, {}, "it is not known to move one way"};
    const Expr step = direction == Direction::up ? dim.origin - before : before - dim.origin;
    if (earlier.facts.proves(dim.size <= step)) return {d, direction, {}, "it moves by its whole size or more"};
    return {d, direction, Reuse{position, earlier.values, fresh_along(d, direction, earlier)}};
  }

  // The condition that a point lies ahead of what the earlier iteration has left.
  Expr fresh_along(size_t d, Direction direction, const Earlier& earlier) const {
    Rewriter back = substitution(earlier.values);
    const Dim& dim = run_.dims[d];
    const auto& [low, high] = box_[d];
    const Expr distance = dim.size * earlier.variable;

    if (direction == Direction::up) {  // From [4, 6] to [5, 7]: the fresh points start after the earlier end.
      const Expr left_no_gap = back(low) <= low, after = back(high) + 1;
      if (only_first_is_whole(dim, left_no_gap, earlier)) return min(after, dim.origin + distance) <= dim.coordinate;
      return select(earlier.ran && left_no_gap, after, low) <= dim.coordinate;
    }
    // From [5, 7] to [4, 6]: they end before the earlier start.
    const Expr left_no_gap = high <= back(high), before = back(low) - 1, last = dim.origin + dim.size - 1;
    if (only_first_is_whole(dim, left_no_gap, earlier)) return dim.coordinate <= max(before, last - distance);
    return dim.coordinate <= select(earlier.ran && left_no_gap, before, high);
  }

  // Whether every iteration but the first can reuse. Then a min does for the select, which the prover would have to
  // take apart in every later question: for rows y..y + 3, select(y > 0, y + 2, y) is min(y + 2, y + 3 * y).
  bool only_first_is_whole(const Dim& dim, const Expr& left_no_gap, const Earlier& earlier) const {
    const bool cannot_overflow =
        dim.size->op == Op::constant && facts_.constant_bounds(dim.size * earlier.variable).max <= max_tensor_elements;
    return cannot_overflow && earlier.facts.proves(earlier.ran) &&
           (earlier.facts.proves(left_no_gap) || isl_proves_after_first_iteration(left_no_gap, earlier.variable));
  }

  // The dim that the outermost sliding loop moves. It may be folded if nothing that drops out of it is wanted again:
  // the loops that move it come before all others, and all move it the same way.
  std::optional<size_t> foldable_dim(const std::vector<std::pair<size_t, Motion>>& motions) const {
    const Motion& leading = motions[0].second;
    bool others_began = false;
    for (const auto& [position, motion] : motions) {
      if (std::ranges::count(dims_moved_by(loops_[position]), leading.dim) == 0) {
        others_began = true;
      } else if (others_began || motion.direction != leading.direction) {
        return std::nullopt;
      }
    }
    return leading.dim;
  }

  void fold(size_t d, Window& window) const {
    const Dim& dim = run_.dims[d];
    if (!is_smaller(dim.size, window.stored[d].size, Facts())) return;
    window.stored[d] = {.coordinate = dim.coordinate, .origin = {}, .size = dim.size, .axis = dim.axis};
    window.note += fmt::format(", folded on axis {}", dim.axis);
  }

  const Run& run_;
  const Realization& realization_;
  const std::vector<Loop>& loops_;
  std::vector<Expr> guards_;
  Facts facts_;
  std::vector<Interval> box_;  // The coordinates that an iteration needs, one interval per dim.
};

}  // namespace

Window slide_window(const Run& run, const Realization& realization) { return WindowBuilder(run, realization).build(); }

std::optional<std::vector<Dim>> hull_of_iterations(const Run& run, const Realization& realization, size_t first_loop) {
  return WindowBuilder(run, realization).hull_from(first_loop);
}

}  // namespace taut::detail
