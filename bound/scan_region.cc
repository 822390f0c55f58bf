// An element of a scan needs all those before it. Along its other axes a scan is as tight as any stage.
//
//   for o in 0..4:  reads S(o, 10..20)        S holds row o, from 0 up to 20
//   for o in 0..4:  reads S(5, 8 * o..+8)     S holds 32 elements of row 5, and computes them up to 8 * o + 8
#include "bound/scan_region.h"

#include "te/arith/interval.h"

namespace taut::detail {

bool can_be_scanned(const RegionData& region, const Formula::Scan& scan) {
  if (region.runs.size() != 1) return region.runs.empty();
  const Run& run = region.runs[0];
  if (std::ranges::count(run.dims, scan.axis, &Dim::axis) != 1) return false;
  const Expr& coordinate = std::ranges::find(run.dims, scan.axis, &Dim::axis)->coordinate;
  const auto uses_it = [&](const Expr& index) { return uses(index, coordinate); };
  return run.indices[scan.axis].same_as(coordinate) && std::ranges::count_if(run.indices, uses_it) == 1;
}

void extend_to_start(RegionData& region, const Formula::Scan& scan, const Realization& realization) {
  if (region.runs.empty()) return;
  Run& run = region.runs[0];
  Dim& dim = *std::ranges::find(run.dims, scan.axis, &Dim::axis);
  const Expr& extent = realization.stage->definition->shape[scan.axis];
  const Facts facts = realization.computed.facts();

  // No step on the way may be skipped, though nothing reads it. But an iteration that reads nothing needs no step.
  if (!dim.first.defined()) dim.first = dim.origin;
  if (!dim.last.defined()) dim.last = facts.simplify(dim.origin + dim.size - 1);
  std::vector<Expr> firsts = choices_of(max(dim.first, 0), Op::max);
  std::vector<Expr> lasts = choices_of(min(dim.last, extent - 1), Op::min);
  for (const Expr& guard : conjuncts(conjunction(std::exchange(run.guards, {})))) {
    if (!uses(guard, dim.coordinate)) run.guards.push_back(guard);
    const std::optional<Interval> allowed = solve_for(dim.coordinate, guard);
    if (allowed) allowed->min.defined() ? firsts.push_back(allowed->min) : lasts.push_back(allowed->max);
  }
  for (const Expr& first : firsts) {
    for (const Expr& last : lasts) {
      if (!facts.proves(first <= last)) run.guards.push_back(first <= last);
    }
  }

  // The last element that this iteration needs, and the steps that it takes to get there in the worst iteration.
  const Expr end = scan.reverse ? dim.first : dim.last;
  const Expr steps = scan.reverse ? extent - end : end + 1;
  const Expr most_steps = relax(steps, Side::high, realization.around.variables_from(0), facts);
  dim.size = most_steps.defined() ? Facts().simplify(max(min(most_steps, extent), 0)) : extent;
  dim.origin = scan.reverse ? Facts().simplify(extent - dim.size) : integer(0);
  (scan.reverse ? dim.last : dim.first) = {};

  region.notes.push_back(scan.reverse ? "it is a reverse scan, so it starts at the last element of its axis"
                                      : "it is a scan, so it starts at the first element of its axis");
}

}  // namespace taut::detail
