#include "bound/window_regions.h"

#include <span>

#include "bound/dims.h"
#include "bound/window.h"
#include "te/arith/interval.h"

namespace taut::detail {
namespace {

// Each producer inherits the window guards of its reader, so down a chain a long one would grow without end.
constexpr size_t most_nodes_in_a_bound = 64;

bool has_guards(const RegionData& region) {
  return std::ranges::any_of(region.runs, [](const Run& run) { return !run.guards.empty(); });
}

Expr points_in(const RegionData& region) {
  Expr total = integer(0);
  for (const Run& run : region.runs) {
    Expr points = integer(1);
    for (const Dim& dim : run.dims) points = points * dim.size;
    total = total + points;
  }
  return total;
}

// Whether each run of the slots has just the interval that the box has along one axis.
bool has_same_interval(const RegionData& slots, const Dim& of_box) {
  const auto same = [](const Expr& a, const Expr& b) { return a.shared() == b.shared(); };
  return std::ranges::all_of(slots.runs, [&](const Run& run) {
    return std::ranges::any_of(run.dims, [&](const Dim& dim) {
      return same(run.indices[of_box.axis], dim.coordinate) && same(dim.origin, of_box.origin) &&
             same(dim.size, of_box.size) && same(dim.first, of_box.first) && same(dim.last, of_box.last);
    });
  });
}

// Whether the index goes up or down by one with each iteration of a loop, and only the tensor's ends stop it.
bool sweeps(const Access& access, int axis, const Expr& loop, int64_t direction) {
  const Expr index = indices_of(access.read)[axis];
  if (!is_affine(Sum::of(index)) || Sum::of(index).coefficient_of(loop) != direction) return false;
  const Facts in_tensor = Facts().assuming(lies_within({index}, {tensor_of(access.read).shape()[axis]}));
  return std::ranges::all_of(access.context.guards, [&](const Expr& guard) {
    return guard->has_data || !share_variable(guard, index) || in_tensor.proves(guard);
  });
}

// The lowest or the highest value that the uses give a coordinate, where `facts` has what each one knows.
Expr bound_of_uses(const Run& run, size_t d, Side side, const std::vector<Facts>& facts,
                   const Realization& realization) {
  std::vector<Expr> bounds;
  for (size_t k = 0; k < run.uses.size(); ++k) {
    const Run::Use& use = run.uses[k];
    const std::vector<Expr> inner = use.access->context.variables_from(realization.around.loops.size());
    bounds.push_back(relax(use.coordinates[d], side, inner, facts[k]));
    if (!bounds.back().defined()) return {};
  }
  return extremum(side == Side::low ? Op::min : Op::max, bounds, realization.computed.facts());
}

// Rows y, y + 2 and y + 4 take three slots, which cannot slide. Their box has five rows, and computes one in each
// iteration. That wins if the loop runs long enough for the reads to fill the gaps: then the box computes just what is
// read, and each element once.
bool sweep_fills_gaps(const Run& box, const RegionData& slots, const Realization& realization) {
  const auto has_gaps = [&](const Dim& dim) { return !has_same_interval(slots, dim); };
  if (std::ranges::count_if(box.dims, has_gaps) != 1) return false;
  const Dim& dim = *std::ranges::find_if(box.dims, has_gaps);
  return std::ranges::any_of(box.reuses, [&](const Reuse& reuse) {
    const Loop& loop = realization.around.loops[reuse.loop];
    const auto all_sweep = [&](int64_t direction) {
      return std::ranges::all_of(
          box.uses, [&](const Run::Use& use) { return sweeps(*use.access, dim.axis, loop.variable, direction); });
    };
    return (all_sweep(1) || all_sweep(-1)) && Facts().proves_at_most(dim.size, loop.extent);
  });
}

// A count that is over sizes, for an array of everyday size.
double typical_value(const Expr& count) {
  constexpr int64_t typical_size = 1024;
  const Expr value = rewrite(count, [](const Expr& e) { return is_size(e) ? integer(typical_size) : e; });
  return static_cast<double>(value.as_int().value_or(0));
}

double typical_points(const std::vector<Dim>& dims) {
  double points = 1;
  for (const Dim& dim : dims) points *= typical_value(dim.size);
  return points;
}

bool is_plain_rectangle(const Run& run) {
  const auto is_interval = [&](const Dim& dim) { return run.indices[dim.axis].same_as(dim.coordinate); };
  return run.guards.empty() && run.dims.size() == run.indices.size() && std::ranges::all_of(run.dims, is_interval);
}

// Whether all its reads keep their distance from each other, as those of a stencil do.
bool moves_rigidly(const Run& box, const Realization& realization) {
  const std::vector<Expr> outer = realization.around.variables_from(0);
  return std::ranges::all_of(box.uses, [&](const Run::Use& use) {
    for (size_t d = 0; d < box.dims.size(); ++d) {
      const Sum position = Sum::of(use.coordinates[d]) - Sum::of(box.dims[d].origin);
      if (!is_affine(position) || uses_any(position.expr(), outer)) return false;
    }
    return true;
  });
}

// The outermost loop from which a box computes no point twice: it slides along each, and each moves another dim.
size_t first_loop_of_perfect_slide(const Run& box, const std::vector<Loop>& loops) {
  std::vector<Expr> inner;
  size_t first = loops.size();
  for (; first > 0; --first) {
    const Loop& loop = loops[first - 1];
    if (loop.extent.as_int() == 1) continue;
    const auto moves_twice = [&](const Dim& dim) {
      return uses(dim.origin, loop.variable) && uses_any(dim.origin, inner);
    };
    if (std::ranges::count(box.reuses, first - 1, &Reuse::loop) == 0 || std::ranges::any_of(box.dims, moves_twice)) {
      break;
    }
    inner.push_back(loop.variable);
  }
  return std::max(first, box.reuses[0].loop);
}

double typical_iterations(std::span<const Loop> loops) {
  double iterations = 1;
  for (const Loop& loop : loops) iterations *= typical_value(loop.extent);
  return iterations;
}

// A five-point stencil reads a cross. Its slots are three rows of different lengths, each in a run of its own, and
// runs share nothing. So nearly every element is computed three times, where the box adds just the image's corners:
//
//   . # # # .
//   # # # # #
//   . # # # .
bool runs_overlap_over_time(const Run& box, const RegionData& slots, const Realization& realization) {
  const std::span<const Loop> loops = realization.around.loops;
  const size_t first = box.reuses[0].loop;
  if (slots.runs.size() < 2 || !std::ranges::all_of(slots.runs, is_plain_rectangle)) return false;
  if (!std::ranges::all_of(loops.subspan(first), is_over_sizes, &Loop::extent)) return false;
  if (!moves_rigidly(box, realization)) return false;

  const size_t perfect = first_loop_of_perfect_slide(box, realization.around.loops);
  const std::optional<std::vector<Dim>> swept = hull_of_iterations(box, realization, perfect);
  if (!swept) return false;
  const double most_for_box = typical_iterations(loops.subspan(first, perfect - first)) * typical_points(*swept);

  double least_for_slots = 0;  // Each run may slide too.
  for (const Run& run : slots.runs) {
    const std::optional<std::vector<Dim>> hull = hull_of_iterations(run, realization, first);
    const double unslid = typical_iterations(loops.subspan(first)) * typical_points(run.dims);
    if (hull) least_for_slots += std::min(typical_points(*hull), unslid);
  }
  // The corners are passed on to the stage's producers, so a narrow win is none.
  constexpr double least_gain = 1.5;
  return most_for_box * least_gain <= least_for_slots;
}

}  // namespace

bool box_beats_slots(const Run& box, const RegionData& slots, const Realization& realization) {
  if (box.reuses.empty() || !box.guards.empty()) return false;
  return sweep_fills_gaps(box, slots, realization) || runs_overlap_over_time(box, slots, realization);
}

std::optional<LoopLevel> level_of_window_around(const LoopLevel& level, const LoopLevel& stored) {
  std::optional<LoopLevel> outermost;
  for (const Nest* nest = level.nest; nest; nest = nest->realization->computed.nest) {
    const LoopLevel& computed = nest->realization->computed;
    if (computed.loop_count() <= stored.loop_count()) break;
    if (std::ranges::any_of(nest->guards, &Guard::is_from_window)) outermost = computed;
  }
  return outermost;
}

// A region has at most a slot per read, so the outer one is no larger than the inner ones together. That says nothing
// of what guards skip, so those between must be comparisons, which the edges of a region follow.
bool is_no_more_work(const Realization& outer, const Realization& inner) {
  const auto is_comparison_of_indices = [](const Expr& guard) { return !guard->has_effect && as_nonpositive(guard); };
  const std::vector<Expr> between(inner.around.guards.begin() + std::ssize(outer.around.guards),
                                  inner.around.guards.end());
  if (has_guards(inner.region)) return false;
  if (!between.empty() && !std::ranges::all_of(conjuncts(conjunction(between)), is_comparison_of_indices)) return false;
  Expr inner_points = points_in(inner.region);
  for (const Loop& loop : std::span(inner.around.loops).subspan(outer.around.loops.size())) {
    if (!is_over_sizes(loop.extent)) return false;
    inner_points = inner_points * loop.extent;
  }
  return !is_smaller(Facts().simplify(inner_points), Facts().simplify(points_in(outer.region)), Facts());
}

// M slides, and computes only row y + 2 of its three. If M(r) reads P(r) and P(r + 1), then P needs only rows y + 2
// and y + 3 of its four.
std::vector<Expr> guards_from_reading_windows(const Run& run, const Realization& realization) {
  const size_t outer = realization.around.loops.size();
  if (outer == 0) return {};  // Over all its iterations, a window skips nothing.
  std::vector<std::vector<Expr>> of_uses;
  for (const Run::Use& use : run.uses) {
    const std::vector<Expr>& all = use.access->context.window_guards;
    of_uses.emplace_back(all.begin() + std::ssize(realization.around.window_guards), all.end());
    if (of_uses.back().empty()) return {};
  }
  if (of_uses.empty()) return {};

  // Those that use no inner loop, such as "only in the first iteration", carry over as they are.
  std::vector<Expr> guards;
  for (const Expr& guard : of_uses[0]) {
    const auto has_it = [&](const std::vector<Expr>& others) { return contains(others, guard); };
    const bool uses_inner_loop = uses_any(guard, run.uses[0].access->context.variables_from(outer));
    if (!uses_inner_loop && std::ranges::all_of(of_uses, has_it)) guards.push_back(guard);
  }

  std::vector<Facts> facts;
  for (size_t k = 0; k < run.uses.size(); ++k)
    facts.push_back(run.uses[k].access->facts.assuming(conjunction(of_uses[k])));
  const Facts around = realization.computed.facts();
  for (size_t d = 0; d < run.dims.size(); ++d) {
    const Dim& dim = run.dims[d];
    for (const Side side : {Side::low, Side::high}) {
      const Expr bound = bound_of_uses(run, d, side, facts, realization);
      if (!bound.defined() || post_order({bound}).size() > most_nodes_in_a_bound) continue;
      const bool is_low = side == Side::low;
      const Expr& edge = is_low ? dim.first : dim.last;
      for (const Expr& choice : choices_of(bound, is_low ? Op::max : Op::min)) {
        if (edge.defined() && around.proves(is_low ? choice <= edge : edge <= choice)) continue;
        guards.push_back(is_low ? choice <= dim.coordinate : dim.coordinate <= choice);
      }
    }
  }
  return guards;
}

}  // namespace taut::detail
