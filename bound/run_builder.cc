// Axes are laid out in groups, so that slots on some do not cost the others their plain intervals.
//
//   P(j, x / 50, x % 50), x = 8 * o + i, i < 8, j < 4
//
// Here axis 0 is a group that keeps its interval of 4. Axes 1 and 2 share the loop i, and take 8 slots where their box
// would take 2 x 50.
#include "bound/run_builder.h"

#include <numeric>

#include "te/arith/interval.h"
#include "te/tensor/guards.h"

namespace taut::detail {
namespace {

// Larger than any run, and still safe to add up.
constexpr int64_t overflowed_size = std::numeric_limits<int64_t>::max() / 1024;

void add_use(Run& run, const Access* access, const Layout& layout) {
  run.indices = layout.indices;
  Run::Use& use = run.uses.emplace_back(Run::Use{access, {}});
  for (const Layout::Coordinate& coordinate : layout.coordinates) use.coordinates.push_back(coordinate.value);
}

// Adds the run of one group of axes to the run of them all.
void append_group(RunCandidate& whole, const RunCandidate& group, const std::vector<int>& axes) {
  whole.is_box = whole.is_box && group.is_box;
  for (size_t k = 0; k < axes.size(); ++k) whole.run.indices[axes[k]] = group.run.indices[k];
  whole.run.dims.insert(whole.run.dims.end(), group.run.dims.begin(), group.run.dims.end());
  for (size_t k = 0; k < whole.run.uses.size(); ++k) {
    std::ranges::copy(group.run.uses[k].coordinates, std::back_inserter(whole.run.uses[k].coordinates));
  }
}

}  // namespace

Expr RunCandidate::size() const {
  Sum total{.constant = 1};
  for (const Dim& dim : run.dims) total = total * Sum::of(dim.size);
  return total.overflowed ? integer(overflowed_size) : total.expr();
}

RunBuilder::RunBuilder(const RunRequest& request)
    : request_(request), shape_(request.stage.definition->shape), layouts_(shape_, request.outer, request.facts) {}

std::vector<Dim> RunBuilder::box_of(Accesses accesses) const {
  std::vector<Dim> box;
  for (int axis = 0; axis < std::ssize(shape_); ++axis) {
    box.push_back(fit_axis(accesses, axis, request_.outer, request_.facts));
  }
  return box;
}

RunCandidate RunBuilder::build(Accesses accesses, const std::vector<Dim>& box) {
  RunCandidate whole;
  whole.run.indices.resize(shape_.size());
  for (const Access* access : accesses) whole.run.uses.push_back({access, {}});
  for (const std::vector<int>& axes : groups_of_axes(accesses)) {
    RunCandidate best = as_box(accesses, axes, box);
    const auto offer = [&](std::optional<RunCandidate> slots) {
      if (!slots || !is_smaller(slots->size(), best.size(), request_.accesses[0]->facts)) return;
      if (!shrinks_pinned_loop(slots->run, axes, box)) best = std::move(*slots);
    };
    if (request_.most_runs > 0 && !is_dense(accesses, axes)) {
      offer(as_slots(accesses, axes, &Layouts::by_loops));
      offer(as_slots(accesses, axes, &Layouts::by_strides));
      offer(as_slots(accesses, axes, &Layouts::row_major));
    }
    append_group(whole, best, axes);
  }
  return whole;
}

// Axes whose indices share an inner loop, in any of the accesses, form a group.
std::vector<std::vector<int>> RunBuilder::groups_of_axes(Accesses accesses) const {
  std::vector<int> group_of(shape_.size());
  std::iota(group_of.begin(), group_of.end(), 0);
  for (const Access* access : accesses) {
    std::vector<Expr> indices = indices_of(access->read);
    for (Expr& index : indices) index = index->has_call ? index : unguarded(index);
    for (const Expr& loop : access->context.variables_from(request_.outer)) {
      std::optional<int> first;
      for (size_t axis = 0; axis < indices.size(); ++axis) {
        if (!uses(indices[axis], loop)) continue;
        first = first.value_or(group_of[axis]);
        std::ranges::replace(group_of, int{group_of[axis]}, *first);
      }
    }
  }
  std::vector<std::vector<int>> groups(shape_.size());
  for (int axis = 0; axis < std::ssize(shape_); ++axis) groups[group_of[axis]].push_back(axis);
  std::erase_if(groups, [](const std::vector<int>& group) { return group.empty(); });
  return groups;
}

// An index that steps by one leaves no gaps for slots to close. This test only saves time.
bool RunBuilder::is_dense(Accesses accesses, const std::vector<int>& axes) const {
  const auto steps_by_one = [&](const Access* access) {
    const Expr& index = access->read->operands[axes[0] + 1];
    const Sum varying = Sum::of(index).partition(access->context.variables_from(request_.outer)).first;
    const auto is_unit = [](const Term& term) { return std::abs(term.coefficient) == 1; };
    return !index->has_effect && is_affine(varying) && std::ranges::all_of(varying.terms, is_unit);
  };
  return axes.size() == 1 && std::ranges::all_of(accesses, steps_by_one);
}

RunCandidate RunBuilder::as_box(Accesses accesses, const std::vector<int>& axes, const std::vector<Dim>& box) {
  Run run;
  for (const Access* access : accesses) add_use(run, access, layouts_.box(*access, axes));
  for (size_t k = 0; k < axes.size(); ++k) run.dims.emplace_back(box[axes[k]]).coordinate = run.indices[k];
  return {std::move(run)};
}

// Null unless all the accesses agree on the layout, and its coordinates have bounds.
std::optional<RunCandidate> RunBuilder::as_slots(Accesses accesses, const std::vector<int>& axes,
                                                 MakeLayout make_layout) {
  Run run;
  std::optional<Layout> first;
  for (const Access* access : accesses) {
    const std::optional<Layout> layout = (layouts_.*make_layout)(*access, axes);
    if (!layout || !std::ranges::all_of(layout->indices, request_.is_ready)) return std::nullopt;
    if (!first) first = layout;
    const bool agrees =
        same(layout->indices, first->indices) && layout->coordinates.size() == first->coordinates.size();
    if (!agrees) return std::nullopt;
    add_use(run, access, *layout);
  }
  for (size_t k = 0; first && k < first->coordinates.size(); ++k) {
    std::vector<Expr> values;
    for (const Run::Use& use : run.uses) values.push_back(use.coordinates[k]);
    std::optional<Dim> dim = fit_dim(accesses, values, request_.outer, request_.facts);
    if (!dim) return std::nullopt;
    dim->coordinate = first->coordinates[k].variable;
    dim->axis = axis_that_runs_over(dim->coordinate, run.indices, axes);
    run.dims.push_back(*dim);
  }
  return RunCandidate{.run = std::move(run), .is_box = false};
}

// Slots go on their group's innermost axis, where the stage's vectors are likely to be. But slots that step by whole
// rows of an axis with storage_align stay on that axis, so that the rows are aligned.
int RunBuilder::axis_that_runs_over(const Expr& coordinate, const std::vector<Expr>& indices,
                                    const std::vector<int>& axes) const {
  for (size_t k = 0; k + 1 < axes.size(); ++k) {
    if (!request_.stage.storage.alignments.contains(axes[k])) continue;
    std::vector<Expr> one_row(axes.size(), integer(0));
    one_row[k] = integer(1);
    const int64_t step = Sum::of(request_.facts.simplify(layouts_.flatten(indices, axes))).coefficient_of(coordinate);
    if (request_.facts.proves(layouts_.flatten(one_row, axes) <= std::abs(step))) return axes[k];
  }
  return axes.back();
}

// Slots leave the other axes of their group one iteration each. That would undo a parallel loop over such an axis.
bool RunBuilder::shrinks_pinned_loop(const Run& slots, const std::vector<int>& axes,
                                     const std::vector<Dim>& box) const {
  if (slots.dims.empty()) return false;  // The group is one element, so there was nothing to share out.
  const auto vanishes = [&](int axis) {
    return std::ranges::count(axes, axis) > 0 && std::ranges::count(slots.dims, axis, &Dim::axis) == 0;
  };
  const auto had_one_iteration = [&](int axis) { return box[axis].size.as_int() == 1; };
  return std::ranges::any_of(request_.pinned_loops, [&](const std::vector<int>& roots) {
    return std::ranges::all_of(roots, vanishes) && !std::ranges::all_of(roots, had_one_iteration);
  });
}

}  // namespace taut::detail
