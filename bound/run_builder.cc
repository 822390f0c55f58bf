// Axes are laid out in groups, so that slots on some do not cost the others their plain intervals.
//
//   P(j, x / 50, x % 50), x = 8 * o + i, i < 8, j < 4
//
// Here axis 0 is a group that keeps its interval of 4. Axes 1 and 2 share the loop i, and take 8 slots where their box
// would take 2 x 50.
#include "bound/run_builder.h"

#include <numeric>

#include "bound/layout_search.h"
#include "bound/sweeps.h"
#include "te/arith/interval.h"
#include "te/tensor/guards.h"

namespace taut::detail {
namespace {

// Larger than any run, and still safe to add up.
constexpr int64_t overflowed_size = std::numeric_limits<int64_t>::max() / 1024;

// The run of one group of axes. `dims` has one for each coordinate.
Run run_of(const Layout& layout, std::vector<Dim> dims, Accesses accesses) {
  Run run{.dims = std::move(dims), .indices = layout.indices, .guards = {}};
  for (const Access* access : accesses) run.uses.push_back({access, {}});
  for (size_t d = 0; d < run.dims.size(); ++d) {
    run.dims[d].coordinate = layout.coordinates[d].variable;
    for (size_t k = 0; k < accesses.size(); ++k) run.uses[k].coordinates.push_back(layout.coordinates[d].values[k]);
  }
  return run;
}

RunCandidate as_box(Accesses accesses, const std::vector<int>& axes, const Layout& box, std::vector<Dim> dims) {
  for (size_t k = 0; k < axes.size(); ++k) dims[k].axis = axes[k];
  return {run_of(box, std::move(dims), accesses)};
}

// Adds the run of one group of axes to the run of them all.
void append_group(RunCandidate& whole, const RunCandidate& group, const std::vector<int>& axes) {
  whole.is_box = whole.is_box && group.is_box;
  whole.is_searched = whole.is_searched || group.is_searched;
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
    append_group(whole, smallest_for_group(accesses, axes, box), axes);
  }
  return whole;
}

// The box comes first, then the plain slot layouts, and then a search from all of those. The earlier wins a tie.
RunCandidate RunBuilder::smallest_for_group(Accesses accesses, const std::vector<int>& axes,
                                            const std::vector<Dim>& box) {
  std::vector<Layout> plain{layouts_.box(accesses, axes)};
  std::vector<Dim> intervals;
  for (const int axis : axes) intervals.push_back(box[axis]);
  RunCandidate best = as_box(accesses, axes, plain[0], std::move(intervals));
  if (request_.most_runs == only_the_box) return best;
  if (axes.size() == 1 && sweep_an_interval(accesses, axes[0], request_.outer)) return best;

  const auto offer = [&](RunCandidate other) {
    if (!is_smaller(other.size(), best.size(), request_.accesses[0]->facts)) return;
    if (!std::ranges::all_of(other.run.indices, request_.is_ready) || shrinks_pinned_loop(other.run, axes, box)) return;
    best = std::move(other);
  };
  if (!is_dense(accesses, axes)) {
    for (const MakeLayout make_layout : {&Layouts::by_loops, &Layouts::by_strides, &Layouts::row_major}) {
      std::optional<Layout> layout = shared_layout(accesses, axes, make_layout);
      auto dims = layout ? fit_dims(accesses, *layout, request_.outer, request_.facts) : std::nullopt;
      if (!layout || !dims) continue;
      offer(as_slots(accesses, axes, *layout, std::move(*dims)));
      plain.push_back(std::move(*layout));
    }
  }

  const std::optional<int64_t> size = best.size().as_int();
  std::optional<FittedLayout> found = size ? search_layout(request_, accesses, axes, plain, *size) : std::nullopt;
  if (found && same(found->layout.indices, plain[0].indices)) {
    offer(as_box(accesses, axes, plain[0], std::move(found->dims)));
  } else if (found) {
    RunCandidate slots = as_slots(accesses, axes, found->layout, std::move(found->dims));
    slots.is_searched = true;
    offer(std::move(slots));
  }
  return best;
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

// Null unless all the accesses agree on the layout.
std::optional<Layout> RunBuilder::shared_layout(Accesses accesses, const std::vector<int>& axes,
                                                MakeLayout make_layout) {
  std::optional<Layout> shared = (layouts_.*make_layout)(*accesses[0], axes);
  if (!shared) return std::nullopt;
  for (const Access* access : accesses.subspan(1)) {
    const std::optional<Layout> own = (layouts_.*make_layout)(*access, axes);
    const bool agrees =
        own && same(own->indices, shared->indices) && own->coordinates.size() == shared->coordinates.size();
    if (!agrees) return std::nullopt;
    for (size_t d = 0; d < own->coordinates.size(); ++d) {
      shared->coordinates[d].values.push_back(own->coordinates[d].values[0]);
    }
  }
  return shared;
}

RunCandidate RunBuilder::as_slots(Accesses accesses, const std::vector<int>& axes, const Layout& layout,
                                  std::vector<Dim> dims) const {
  Run run = run_of(layout, std::move(dims), accesses);
  for (Dim& dim : run.dims) dim.axis = axis_that_runs_over(dim.coordinate, run.indices, axes);
  return {.run = std::move(run), .is_box = false};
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
