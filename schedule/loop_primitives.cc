// The primitives that shape and mark a stage's loops. Each checks everything before it changes anything.
#include <taut/schedule.h>

#include "runtime/limits.h"
#include "schedule/directive.h"
#include "schedule/loops.h"

namespace taut {

using namespace detail;

namespace {

// Splitting and fusing by turns would double a name each time.
constexpr size_t longest_fused_name = 48;

// A mark would not say which of the new loops it is for, so only a loop without one can be split or fused.
size_t unmarked_loop(const Directive& directive, const Axis& axis) {
  const size_t position = directive.loop(axis);
  if (const LoopKind kind = directive.stage.leaves[position].kind; kind != LoopKind::serial) {
    directive.refuse(fmt::format("{} is already {}", axis.name(), kind_name(kind)),
                     "split and fuse before marking a loop");
  }
  if (!directive.stage.leaves[position].prefetches.empty()) {
    directive.refuse(axis.name() + " already has a prefetch", "split and fuse before marking a loop");
  }
  return position;
}

void check_split(const Directive& directive, const Axis& axis, int64_t count, std::string_view what, Tail tail) {
  const StageData& stage = directive.stage;
  const Leaf& leaf = stage.leaves[unmarked_loop(directive, axis)];
  directive.require_positive(count, what);
  if (stage.relations.size() >= max_loops_per_stage) {
    directive.refuse(fmt::format("the limit is {} splits and fuses a stage", max_loops_per_stage), "use fewer");
  }
  if (tail == Tail::shift && (leaf.reduces || stage.formula.is<Formula::Scatter>())) {
    directive.refuse(fmt::format("a shifted tile would take some values of {} in twice", axis.name()),
                     "leave the tail guarded");
  }
}

// What is attached to the loop goes to the inner one, so that it still runs once for each of the old iterations.
std::pair<Axis, Axis> apply_split(const Directive& directive, const Axis& axis, Split::By by, int64_t count,
                                  Tail tail) {
  StageData& stage = directive.stage;
  const Split split{axis, new_axis(axis.name() + "_outer"), new_axis(axis.name() + "_inner"), by, count, tail};
  const auto leaf = std::next(stage.leaves.begin(), static_cast<ptrdiff_t>(directive.loop(axis)));
  Leaf outer = *leaf;
  outer.axis = split.outer;
  leaf->axis = split.inner;
  stage.leaves.insert(leaf, outer);
  stage.relations.emplace_back(split);
  directive.schedule.move_attachments(stage, split.parent, stage, split.inner);
  return {split.outer, split.inner};
}

std::pair<Axis, Axis> split_once(const Stage& handle, Split::By by, const Axis& axis, int64_t count,
                                 const SplitOptions& options, Location where) {
  const bool by_factor = by == Split::By::factor;
  const Directive directive(handle, by_factor ? Primitive::split : Primitive::split_parts,
                            fmt::format("{}, {}", name_of(axis), count), where);
  check_split(directive, axis, count, by_factor ? "factor" : "number of parts", options.tail);
  const auto [outer, inner] = apply_split(directive, axis, by, count, options.tail);
  directive.number_loops({outer, inner});
  directive.record({directive.id(axis), count, options});
  return {outer, inner};
}

void check_fuse(const Directive& directive, const std::vector<Axis>& axes) {
  if (axes.size() < 2) directive.refuse("it takes two or more loops", "name the loops to fuse, outermost first");
  const StageData& stage = directive.stage;
  const size_t first = unmarked_loop(directive, axes[0]);
  const bool are_reduction_loops = stage.leaves[first].reduces;
  for (const Axis& axis : axes) {
    if (stage.leaves[unmarked_loop(directive, axis)].reduces == are_reduction_loops) continue;
    directive.refuse(fmt::format("only one of {} and {} is a reduction loop", axes[0].name(), axis.name()),
                     "fuse loops of one kind");
  }
  directive.require_distinct(axes);
  // This comes last, because a reorder mends none of the faults above.
  const bool may_reorder = !are_reduction_loops || stage.formula.combiner().algebra == Algebra::commutative;
  for (size_t k = 1; k < axes.size(); ++k) {
    if (directive.loop(axes[k]) == first + k) continue;
    directive.refuse(fmt::format("{} is not directly inside {}", axes[k].name(), axes[k - 1].name()),
                     may_reorder ? "reorder them first" : "fuse neighbouring loops, in the order that they have");
  }
}

Axis fuse_neighbours(const Directive& directive, const Axis& outer, const Axis& inner) {
  StageData& stage = directive.stage;
  std::string name = fmt::format("{}_{}", outer.name(), inner.name());
  if (name.size() > longest_fused_name) name = fmt::format("fused{}", stage.relations.size());
  const Fuse fuse{outer, inner, new_axis(std::move(name))};
  stage.leaves[directive.loop(outer)].axis = fuse.fused;
  std::erase_if(stage.leaves, [&](const Leaf& leaf) { return leaf.axis.same_as(inner); });
  stage.relations.emplace_back(fuse);
  for (const Axis& part : {outer, inner}) directive.schedule.move_attachments(stage, part, stage, fuse.fused);
  return fuse.fused;
}

void apply_reorder(const Directive& directive, const std::vector<Axis>& axes) {
  std::vector<Leaf> named;
  for (const Axis& axis : axes) named.push_back(directive.stage.leaves[directive.loop(axis)]);
  directive.require_distinct(axes);
  auto next = named.begin();
  for (Leaf& leaf : directive.stage.leaves) {
    if (!contains(axes, leaf.axis)) continue;
    leaf = *next++;
    leaf.moved = directive.where;
  }
}

// Whether the loop may run that way depends on the loops around it, so `check_legality` judges that later.
Stage mark(const Stage& handle, Primitive primitive, const Axis& axis, LoopKind kind, Location where) {
  const Directive directive(handle, primitive, name_of(axis), where);
  Leaf& leaf = directive.stage.leaves[directive.loop(axis)];
  if (leaf.kind != LoopKind::serial && leaf.kind != kind) {
    directive.refuse(fmt::format("{} is already {}", axis.name(), kind_name(leaf.kind)),
                     "split it before marking it, and mark each part, with a vectorized one innermost");
  }
  leaf.kind = kind;
  leaf.marked = where;
  directive.record({directive.id(axis)});
  return handle;
}

}  // namespace

Axis Stage::axis(int64_t d, Location where) const {
  return (*this)->stage_of(tensor_).formula.axis(d, tensor_.name(), where);
}

Axis Stage::reduce_axis(int64_t d, Location where) const {
  return (*this)->stage_of(tensor_).formula.reduce_axis(d, tensor_.name(), where);
}

std::vector<Axis> Stage::loops() const {
  std::vector<Axis> axes;
  for (const Leaf& leaf : (*this)->stage_of(tensor_).leaves) axes.push_back(leaf.axis);
  return axes;
}

// for i in 0..100    ->    for outer in 0..13: for inner in 0..8: if outer * 8 + inner < 100
std::pair<Axis, Axis> Stage::split(const Axis& axis, int64_t factor, const SplitOptions& options,
                                   Location where) const {
  return split_once(*this, Split::By::factor, axis, factor, options, where);
}

// for i in 0..100    ->    for outer in 0..4: for inner in 0..25
std::pair<Axis, Axis> Stage::split_parts(const Axis& axis, int64_t parts, const SplitOptions& options,
                                         Location where) const {
  return split_once(*this, Split::By::parts, axis, parts, options, where);
}

// for i in 0..4: for j in 0..6    ->    for f in 0..24, with i = f / 6 and j = f % 6
Axis Stage::fuse(const std::vector<Axis>& axes, Location where) const {
  const Directive directive(*this, Primitive::fuse, names_of(axes), where);
  check_fuse(directive, axes);
  Axis fused = axes[0];
  for (size_t k = 1; k < axes.size(); ++k) fused = fuse_neighbours(directive, fused, axes[k]);
  directive.number_loops({fused});
  directive.record({directive.ids(axes)});
  return fused;
}

// for a: for b: for c    ->    reorder({c, a})    ->    for c: for b: for a
Stage Stage::reorder(const std::vector<Axis>& axes, Location where) const {
  const Directive directive(*this, Primitive::reorder, names_of(axes), where);
  apply_reorder(directive, axes);
  directive.record({directive.ids(axes)});
  return *this;
}

// for y: for x    ->    for y_outer: for x_outer: for y_inner: for x_inner
std::array<Axis, 4> Stage::tile(const Axis& y, const Axis& x, int64_t y_factor, int64_t x_factor,
                                const SplitOptions& options, Location where) const {
  const Directive directive(*this, Primitive::tile, fmt::format("{}, {}, {}", names_of({y, x}), y_factor, x_factor),
                            where);
  check_split(directive, y, y_factor, "factor", options.tail);
  check_split(directive, x, x_factor, "factor", options.tail);
  directive.require_distinct({y, x});
  const auto [y_outer, y_inner] = apply_split(directive, y, Split::By::factor, y_factor, options.tail);
  const auto [x_outer, x_inner] = apply_split(directive, x, Split::By::factor, x_factor, options.tail);
  apply_reorder(directive, {y_outer, x_outer, y_inner, x_inner});
  directive.number_loops({y_outer, x_outer, y_inner, x_inner});
  directive.record({directive.id(y), directive.id(x), y_factor, x_factor, options});
  return {y_outer, x_outer, y_inner, x_inner};
}

Stage Stage::vectorize(const Axis& axis, Location where) const {
  return mark(*this, Primitive::vectorize, axis, LoopKind::vectorized, where);
}

Stage Stage::unroll(const Axis& axis, Location where) const {
  return mark(*this, Primitive::unroll, axis, LoopKind::unrolled, where);
}

Stage Stage::parallel(const Axis& axis, Location where) const {
  return mark(*this, Primitive::parallel, axis, LoopKind::parallel, where);
}

Stage Stage::gpu_blocks(const Axis& axis, Location where) const {
  return mark(*this, Primitive::gpu_blocks, axis, LoopKind::gpu_blocks, where);
}

Stage Stage::gpu_threads(const Axis& axis, Location where) const {
  return mark(*this, Primitive::gpu_threads, axis, LoopKind::gpu_threads, where);
}

// for i: B(i) = A(X(i))    ->    for i: prefetch A(X(i + distance)); B(i) = A(X(i))
Stage Stage::prefetch(const Tensor& source, const Axis& axis, int64_t distance, Location where) const {
  const std::string source_name = source.defined() ? source.name() : "(null)";
  const Directive directive(*this, Primitive::prefetch, fmt::format("{}, {}, {}", source_name, name_of(axis), distance),
                            where);
  Leaf& leaf = directive.stage.leaves[directive.loop(axis)];
  directive.schedule.find(source, where);
  directive.require_positive(distance, "distance");
  if (distance > max_prefetch_distance) {
    directive.refuse(fmt::format("the limit is a distance of {}", max_prefetch_distance), "name a loop further out");
  }
  leaf.prefetches.push_back({{source, distance}, where});
  directive.record({directive.id(source), directive.id(axis), distance});
  return *this;
}

}  // namespace taut
