// Runs only those updates of a scatter that can land in what is read.
//
// A grid has G(y / 8, x / 8, bin(y, x)) += 1 for each pixel, and row g of it is read:
//
//   for y in 0..height, x in 0..width      becomes    for y in 8 * g..8 * g + 8, x in 0..width
//     G[y / 8, x / 8, bin(y, x)] += 1                   G[0, x / 8, bin(y, x)] += 1
//
// An index tells where an update lands if it narrows a range of the domain, as y / 8 does. The region has all of any
// other axis, since skipping an update there would cost as much as making it. The updates keep their order.
#include "bound/scatter.h"

#include <array>

#include "bound/dims.h"

namespace taut::detail {
namespace {

class UpdateFinder {
 public:
  UpdateFinder(const Formula& formula, const Realization& realization)
      : ranges_(formula.ranges()), outer_(realization.around.loops.size()), around_(realization.computed.facts()) {
    every_update_.context = realization.around;
    every_update_.facts = around_;
    for (const ReduceRange& range : ranges_) {
      every_update_.context.loops.push_back({range.axis, range.end});
      every_update_.facts.bind(range.axis, range.begin, range.end);
    }
  }

  // One dim for each range, round the updates for which the conditions hold. None if all ranges stay whole.
  std::optional<std::vector<Dim>> updates_where(const std::vector<Expr>& conditions) const {
    Access access = every_update_;
    for (const Expr& condition : every_update_.facts.simplify(conditions)) {
      access.context.guards.push_back(condition);
      access.facts.assume(condition);
    }
    std::vector<Dim> dims;
    bool is_narrower = false;
    for (const ReduceRange& range : ranges_) {
      std::optional<Dim> dim = fit_dim(std::array<const Access*, 1>{&access}, {range.axis}, outer_, around_);
      if (dim && is_smaller(dim->size, range.end, Facts())) {
        is_narrower = true;
        dims.push_back({range.axis, dim->origin, Facts().simplify(max(dim->size, 0)), 0, dim->first, dim->last});
      } else {
        dims.push_back({range.axis, range.begin, range.end});
      }
    }
    return is_narrower ? std::optional(dims) : std::nullopt;
  }

 private:
  const std::vector<ReduceRange>& ranges_;  // Those of a scatter start at 0.
  size_t outer_;
  Facts around_;
  Access every_update_;
};

std::vector<Expr> lands_in(const Expr& target, const Dim& dim) {
  std::vector<Expr> conditions{dim.origin <= target, target < dim.origin + dim.size};
  if (dim.first.defined()) conditions.push_back(dim.first <= target);
  if (dim.last.defined()) conditions.push_back(target <= dim.last);
  return conditions;
}

}  // namespace

StageData copy_of_base(const StageData& scatter) {
  const std::vector<Axis>& axes = scatter.formula.axes;
  const Tensor& base = scatter.formula.as<Formula::Scatter>()->base;
  StageData copy{.definition = scatter.definition, .formula = {axes, Formula::Map{{read(base, as_exprs(axes))}}}};
  for (const Axis& axis : axes) copy.leaves.push_back({axis});
  if (axes.empty()) return copy;
  const Split split{axes.back(), new_axis("chunk"), new_axis("lane"), Split::By::factor, 16, Tail::guard};
  copy.relations = {split};
  copy.leaves.back().axis = split.outer;
  copy.leaves.push_back({.axis = split.inner, .kind = LoopKind::vectorized});
  return copy;
}

std::optional<RegionData> narrow_scatter(RegionData box, const Formula& formula, const Realization& realization) {
  const UpdateFinder finder(formula, realization);
  Run& run = box.runs.at(0);
  run.guards.clear();  // An update may land on any element of the box, so the base is copied to all of them.
  std::vector<Expr> targets(run.dims.size()), conditions;
  for (Dim& dim : run.dims) {
    const Expr& target = formula.targets()[dim.axis];
    if (!target->has_effect && finder.updates_where(lands_in(target, dim))) {
      targets[dim.axis] = target;
      std::ranges::copy(lands_in(target, dim), std::back_inserter(conditions));
    } else {
      dim = {dim.coordinate, integer(0), realization.stage->definition->shape[dim.axis], dim.axis};
    }
  }
  std::optional<std::vector<Dim>> updates = conditions.empty() ? std::nullopt : finder.updates_where(conditions);
  if (!updates) return std::nullopt;
  run.updates = UpdateRegion{std::move(*updates), std::move(targets)};
  return box;
}

}  // namespace taut::detail
