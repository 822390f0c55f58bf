// Slots hold the least in one iteration, but the next iteration may not find in them what it reads:
//
//   rows y, y + 2, y + 4    as slots:   3 rows held, and 3 computed in each iteration
//                           as a box:   5 rows held, and 1 computed in each iteration but the first
//
// A window must not add to a stage's work, so the box is taken only in the two cases where it plainly saves some.
#include "bound/box_or_slots.h"

#include <span>

#include "bound/window.h"
#include "te/arith/interval.h"

namespace taut::detail {
namespace {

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

// The case of the dilated rows above. If the loop runs long enough for the reads to fill the gaps between them, the box
// computes just what is read, and each element once.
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

}  // namespace taut::detail
