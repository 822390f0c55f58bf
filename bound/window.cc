// After each iteration, all of that iteration's box is in the buffer. So an iteration may skip whatever lay in the
// box of an earlier one that ran, as long as folding has not overwritten it since.
#include "bound/window.h"

#include <fmt/format.h>

#include "bound/dims.h"

namespace taut::detail {
namespace {

// How the box moves when one loop takes a step.
struct Step {
  std::optional<size_t> dim;  // The one that moves, if any does.
  int direction = 0;          // +1 or -1 if the box provably never moves the other way.
  Expr fresh = {};            // Holds for the points that were not in the box before. Null if nothing is saved.
};

class Window {
 public:
  explicit Window(const Realization& realization)
      : run_(realization.region.runs[0]), context_(realization.computed.context()), facts_(context_.facts()) {
    for (const Dim& dim : run_.dims) {
      const Expr end = dim.origin + dim.size - 1;
      box_.push_back({facts_.simplify(dim.first.defined() ? max(dim.origin, dim.first) : dim.origin),
                      facts_.simplify(dim.last.defined() ? min(end, dim.last) : end)});
    }
  }

  const std::vector<Loop>& loops() const { return context_.loops; }

  std::vector<size_t> dims_moved_by(const Loop& loop) const {
    std::vector<size_t> moved;
    for (size_t d = 0; d < box_.size(); ++d) {
      if (any_uses({box_[d].min, box_[d].max, run_.dims[d].origin}, loop.variable)) moved.push_back(d);
    }
    return moved;
  }

  Step step_of(size_t position) const {
    const Loop& loop = loops()[position];
    const std::vector<size_t> moved = dims_moved_by(loop);
    if (moved.size() > 1) return {};
    // The iteration to compare with: one step back, with the inner loops that move the same dim at their ends.
    ExprMap earlier{{loop.variable, loop.variable - 1}};
    std::vector<Expr> ran{loop.variable > 0};
    for (size_t k = position + 1; k < loops().size(); ++k) {
      const Loop& inner = loops()[k];
      const Expr extent = substitute(inner.extent, earlier);
      if (!moved.empty() && dims_moved_by(inner) == moved) earlier[inner.variable] = extent - 1;
      if (!extent.same_as(inner.extent)) ran.push_back(lies_within({substitute(inner.variable, earlier)}, {extent}));
    }
    Rewriter back = substitution(earlier);
    for (const Expr& guard : context_.guards) {
      if (!back(guard).same_as(guard)) ran.push_back(back(guard));
    }
    const Expr has_run = conjunction(ran);
    if (has_run->has_effect ||
        std::ranges::any_of(earlier, [](const auto& entry) { return entry.second->has_effect; })) {
      return {};
    }
    if (moved.empty()) return {.dim = {}, .fresh = facts_.simplify(!has_run)};
    return slide(moved[0], back, has_run, facts_.assuming(loop.variable > 0));
  }

  // The box of all the iterations from one loop inwards.
  std::vector<Dim> hull_from(size_t position, const Tensor& tensor) const {
    Access access{.level = {}, .context = context_, .read = {}, .written = {}};
    std::vector<Expr> indices(run_.dims.size());
    for (size_t d = 0; d < box_.size(); ++d) {
      const Dim& dim = run_.dims[d];
      access.context.loops.push_back({new_variable("step"), dim.size});
      const Expr index = indices[dim.axis] = facts_.simplify(dim.origin + access.context.loops.back().variable);
      access.context.guards.insert(access.context.guards.end(), {box_[d].min <= index, index <= box_[d].max});
    }
    access.read = read(tensor, indices);
    access.facts = access.context.facts().assuming(lies_within(indices, tensor.shape()));
    std::vector<Dim> dims;
    for (const Dim& dim : run_.dims) {
      Dim& stored = dims.emplace_back(fit_axis(std::array{&access}, dim.axis, position, Facts()));
      stored.coordinate = dim.coordinate;
      stored.size = Facts().simplify(max(stored.size, 0));
    }
    return dims;
  }

 private:
  Step slide(size_t d, Rewriter& back, const Expr& has_run, const Facts& facts) const {
    const Dim& dim = run_.dims[d];
    const auto& [low, high] = box_[d];
    const Expr before = back(dim.origin);
    if (facts.proves(before <= dim.origin)) {
      if (facts.proves(before + dim.size <= dim.origin)) return {d, 1};
      return {d, 1, facts_.simplify(select(has_run && back(low) <= low, back(high) + 1, low) <= dim.coordinate)};
    }
    if (!facts.proves(dim.origin <= before)) return {d};
    if (facts.proves(dim.origin + dim.size <= before)) return {d, -1};
    return {d, -1, facts_.simplify(dim.coordinate <= select(has_run && high <= back(high), back(low) - 1, high))};
  }

  const Run& run_;
  Context context_;
  Facts facts_;
  std::vector<Interval> box_;
};

}  // namespace

std::vector<Dim> slide_window(Realization& realization) {
  RegionData& region = realization.region;
  Run& run = region.runs[0];
  run.guards.clear();
  // Such edges come from a reader that slides too. Sliding skips the same, and down a chain they would pile up.
  for (Dim& dim : run.dims) {
    for (Expr* edge : {&dim.first, &dim.last}) {
      if (edge->defined() && !find_all({*edge}, Op::select).empty()) *edge = {};
    }
  }
  const Window window(realization);
  const std::vector<Loop>& loops = window.loops();

  std::optional<size_t> outermost;  // Of the loops that save work. Those outside it need no room.
  Step leading;
  // Folding is safe while the loops that move the leading dim come first, and all move it one way.
  bool may_fold = false;
  bool others_began = false;
  for (size_t k = realization.stored.context().loops.size(); k < loops.size(); ++k) {
    if (loops[k].extent.as_int() == 1) continue;
    const Step step = window.step_of(k);
    if (step.fresh.defined()) run.fresh.push_back(step.fresh);
    if (step.fresh.defined() && !outermost) {
      outermost = k;
      leading = step;
      may_fold = step.dim.has_value();
    }
    if (!may_fold) continue;
    if (std::ranges::count(window.dims_moved_by(loops[k]), leading.dim) == 0) {
      others_began = true;
    } else if (others_began || step.direction != leading.direction) {
      may_fold = false;
    }
  }
  if (!outermost) {
    region.notes.emplace_back("no iteration can reuse an earlier one's elements, so its window does not slide");
    return run.dims;
  }

  std::vector<Dim> stored = window.hull_from(*outermost, realization.stage->tensor());
  region.notes.push_back(fmt::format("slides along {}", loops[*outermost].variable->symbol->name));
  if (const size_t d = leading.dim.value_or(0); may_fold && is_smaller(run.dims[d].size, stored[d].size, Facts())) {
    stored[d] = {
        .coordinate = run.dims[d].coordinate, .origin = {}, .size = run.dims[d].size, .axis = run.dims[d].axis};
    region.notes.back() += fmt::format(", folded on axis {}", stored[d].axis);
  }
  return stored;
}

}  // namespace taut::detail
