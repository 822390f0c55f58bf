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

#include "bound/dims.h"

namespace taut::detail {
namespace {

// The condition that an earlier iteration ran repeats the guards of the windows around, which repeat theirs in turn.
constexpr size_t most_nodes_in_a_condition = 128;

// How the run moves when one loop takes a step.
struct Motion {
  std::optional<size_t> dim = {};  // The one that moves, if just one does.
  int direction = 0;               // +1 or -1 if it provably never moves the other way.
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
      const std::string& name = loops_[k].variable->symbol->name;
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

  std::vector<size_t> dims_moved_by(const Loop& loop) const {
    std::vector<size_t> moved;
    for (size_t d = 0; d < box_.size(); ++d) {
      if (any_uses({box_[d].min, box_[d].max, run_.dims[d].origin}, loop.variable)) moved.push_back(d);
    }
    return moved;
  }

  // An iteration to compare with, and the condition that it ran.
  struct Earlier {
    ExprMap values;
    Expr ran;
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
    return {values, conjunction(ran)};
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

    const auto [earlier, ran] = iteration_before(position, moved);
    // A point that the run's own guards skipped then is not in the buffer.
    const Expr passed_guards = conjunction(changed_by(earlier, run_.guards));
    const auto has_effect = [](const auto& entry) { return entry.second->has_effect; };
    if (ran->has_effect || passed_guards->has_effect || std::ranges::any_of(earlier, has_effect)) {
      return {.obstacle = "data decides which iterations run"};
    }
    if (post_order({ran, passed_guards}).size() > most_nodes_in_a_condition) {
      return {.obstacle = "the condition that an earlier iteration ran is too long"};
    }

    Motion motion = moved.empty() ? Motion{.reuse = Reuse{position, earlier, !ran}}
                                  : motion_of_dim(moved[0], position, {earlier, ran});
    if (!motion.reuse) return motion;
    motion.reuse->fresh = facts_.simplify(motion.reuse->fresh || !passed_guards);
    if (!is_true(motion.reuse->fresh)) return motion;
    return {motion.dim, motion.direction, {}, "no iteration follows one that has its elements"};
  }

  Motion motion_of_dim(size_t d, size_t position, const Earlier& earlier) const {
    const Facts facts = facts_.assuming(loops_[position].variable > 0);
    Rewriter back = substitution(earlier.values);
    const Dim& dim = run_.dims[d];
    const auto& [low, high] = box_[d];
    const Expr before = back(dim.origin);
    constexpr std::string_view leaps = "it moves by its whole size or more";

    // Upwards, from [4, 6] to [5, 7]: the fresh points start after the earlier end.
    if (facts.proves(before <= dim.origin)) {
      if (facts.proves(before + dim.size <= dim.origin)) return {d, 1, {}, leaps};
      const Expr first_fresh = select(earlier.ran && back(low) <= low, back(high) + 1, low);
      return {d, 1, Reuse{position, earlier.values, first_fresh <= dim.coordinate}};
    }
    // Downwards, from [5, 7] to [4, 6]: they end before the earlier start.
    if (facts.proves(dim.origin <= before)) {
      if (facts.proves(dim.origin + dim.size <= before)) return {d, -1, {}, leaps};
      const Expr last_fresh = select(earlier.ran && high <= back(high), back(low) - 1, high);
      return {d, -1, Reuse{position, earlier.values, dim.coordinate <= last_fresh}};
    }
    return {d, 0, {}, "it is not known to move one way"};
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
