// Applies a stage's splits and fuses to its region, and not to its whole tensor.
//
// P has 30 elements and is split by 4. Its run has origin 8 * o and size 9:
//
//   for jo in 0..3                       the extents come from the run's size
//     for ji in 0..4
//       if 4 * jo + ji < 9               the tail of the split
//         if 8 * o + 4 * jo + ji < 30    the edge of the run, or of the tensor
//           compute P(8 * o + 4 * jo + ji)
//
// All that varies from one iteration of `o` to the next is in a guard, so a loop can be unrolled or vectorized
// wherever the size is a constant. Lowering turns the guards into loop bounds where it can.
#include "bound/nest_loops.h"

#include <fmt/format.h>

#include <map>

#include "runtime/refuse.h"
#include "schedule/loops.h"
#include "te/arith/interval.h"

namespace taut::detail {
namespace {

class LoopBuilder {
 public:
  LoopBuilder(const StageData& stage, const Formula& formula, const Run& run)
      : stage_(stage), formula_(formula), run_(run), ranges_(formula.ranges()) {
    for (size_t k = 0; run.updates && k < ranges_.size(); ++k) {
      const Dim& dim = run.updates->dims[k];
      ranges_[k].begin = dim.origin;
      ranges_[k].end = dim.origin + dim.size;
    }
  }

  // A map, a reduction or a scan has loops over the points of the run.
  NestLoops over_points() && {
    for (size_t axis = 0; axis < formula_.axes.size(); ++axis) size_axis(axis);
    add_loops(Loop::Role::spatial, formula_.is<Formula::Scan>() ? Loop::Role::scan : Loop::Role::reduction);
    bind_axes();
    guard_points();
    if (!stage_.attached.empty()) skip_empty_tiles();
    bind_ranges();
    guard_where();
    return finish();
  }

  // A scatter has loops over its domain alone.
  NestLoops over_updates() && {
    add_loops(Loop::Role::update, Loop::Role::update);
    for (const Expr& guard : run_.guards) add_guard(guard);
    bind_ranges();
    if (run_.updates) guard_updates(*run_.updates);
    return finish();
  }

 private:
  NestLoops finish() {
    for (Loop& loop : result_.loops) loop.extent = substitute(loop.extent, result_.axes);
    std::ranges::stable_sort(result_.guards, {}, &Guard::depth);
    return std::move(result_);
  }

  std::vector<const Dim*> dims_of(size_t axis) const {
    std::vector<const Dim*> dims;
    for (const Dim& dim : run_.dims) {
      if (std::cmp_equal(dim.axis, axis)) dims.push_back(&dim);
    }
    return dims;
  }

  // A box has one dim for each axis, but slots may have none or several. The stage's own loops run over the innermost
  // of them, and each of the others gets a slot loop just outside those.
  void size_axis(size_t axis) {
    std::vector<const Dim*> dims = dims_of(axis);
    extents_[formula_.axes[axis]] = dims.empty() ? integer(1) : dims.back()->size;
    if (!dims.empty()) dims.pop_back();
    for (const Dim* dim : dims) slot_dims_.emplace(first_loop_of(stage_, formula_.axes[axis]), dim);
  }

  void add_loops(Loop::Role plain_role, Loop::Role reducing_role) {
    for (const ReduceRange& range : ranges_) extents_[range.axis] = extent_of(range);
    std::vector<Expr> variables;
    for (size_t k = 0; k < stage_.leaves.size(); ++k) {
      for (auto [entry, end] = slot_dims_.equal_range(k); entry != end; ++entry) add_slot_loop(*entry->second);
      const Leaf& leaf = stage_.leaves[k];
      const Loop::Role role = leaf.reduces ? reducing_role : plain_role;
      variables.push_back(new_variable(leaf.axis.name()));
      result_.loops.push_back({variables.back(), {}, leaf.kind, role, leaf.axis});
    }
    meaning_ = interpret_loops(stage_, extents_, variables);
    auto extent = meaning_.extents.begin();
    for (Loop& loop : result_.loops) {
      if (loop.role != Loop::Role::slot) loop.extent = *extent++;
    }
    // Lanes run together, so it makes no difference where their loop stands. Innermost is simplest.
    std::ranges::stable_partition(result_.loops, [](const Loop& loop) { return loop.kind != LoopKind::vectorized; });
  }

  void add_slot_loop(const Dim& dim) {
    const Expr variable = new_variable(dim.coordinate->symbol->name);
    result_.loops.push_back({.variable = variable, .extent = dim.size, .role = Loop::Role::slot});
    result_.coordinates[dim.coordinate] = dim.origin + variable;
  }

  // Whether an axis gets its value too late to be in the extent of a range: in a loop inside the range's, or in a lane.
  bool is_known_too_late(const Axis& axis, const ReduceRange& range) const {
    const size_t first = first_loop_of(stage_, range.axis);
    for (size_t k = 0; k < stage_.leaves.size(); ++k) {
      const Leaf& leaf = stage_.leaves[k];
      const bool is_late = k >= first || leaf.kind == LoopKind::vectorized;
      if (is_late && contains(roots_of(stage_, leaf.axis), axis)) return true;
    }
    return false;
  }

  // A range may depend on other axes, as k < i does. If a reorder has put the loop of k outside that of i, then k
  // runs as far as it does for any i, and a guard skips the rest.
  Expr extent_of(const ReduceRange& range) {
    std::vector<ReduceRange> all;
    for (size_t d = 0; d < formula_.axes.size(); ++d) {
      all.push_back({formula_.axes[d], integer(0), stage_.definition->shape[d]});
    }
    std::ranges::copy(ranges_, std::back_inserter(all));

    Facts facts;
    std::vector<Expr> late;
    for (const auto& [axis, begin, end] : all) {
      if (!any_uses({range.begin, range.end}, axis)) continue;
      facts.bind(axis, begin, end);
      if (is_known_too_late(axis, range)) late.push_back(axis);
    }
    const bool has_data = range.begin->has_data || range.end->has_data;
    const Expr extent = facts.simplify_around_effects(has_data ? range.extent() : max(range.end - range.begin, 0));
    if (!uses_any(extent, late)) return extent;

    std::vector<Expr> axes;
    for (const ReduceRange& other : all) axes.push_back(other.axis);
    const Expr longest = extent->has_data ? Expr() : relax(extent, Side::high, axes, facts);
    if (!longest.defined()) {
      refuse(stage_.loops_changed.value_or(stage_.definition->where),
             {fmt::format("the range of {} in {} comes from data that depends on {}", range.axis.name(), stage_.name(),
                          late[0]->symbol->name),
              stage_.describe_loops(), "keep the loops of that axis outside it, and do not vectorize them"});
    }
    true_extents_[range.axis] = extent;
    return longest;
  }

  void bind_axes() {
    for (size_t axis = 0; axis < formula_.axes.size(); ++axis) {
      const std::vector<const Dim*> dims = dims_of(axis);
      if (dims.empty()) continue;
      const Dim& dim = *dims.back();
      const Expr& step = meaning_.values.at(formula_.axes[axis]);
      const auto* scan = formula_.as<Formula::Scan>();
      const bool runs_backwards = scan && scan->reverse && std::cmp_equal(scan->axis, axis);
      result_.coordinates[dim.coordinate] = dim.origin + (runs_backwards ? dim.size - 1 - step : step);
    }
    result_.axes = pair_up(as_exprs(formula_.axes), substitution(result_.coordinates)(run_.indices));
  }

  void guard_points() {
    for (const LoopMeaning::Tail& tail : meaning_.tails) {
      if (formula_.is<Formula::Scan>() || !reduces(stage_, tail.axis)) add_guard(tail.condition);
    }
    for (const Dim& dim : run_.dims) guard_edges(dim, result_.coordinates.at(dim.coordinate));
    Rewriter to_loops = substitution(result_.coordinates);
    for (const Expr& guard : to_loops(run_.guards)) add_guard(guard);
    for (const Expr& guard : conjuncts(lies_within(to_loops(run_.indices), stage_.definition->shape))) add_guard(guard);
    for (const Reuse& reuse : run_.reuses) add_guard(to_loops(reuse.fresh)).is_from_window = true;
    for (const Expr& guard : to_loops(run_.window_guards)) add_guard(guard).is_from_window = true;
  }

  // After two splits, whole iterations of the middle loop may lie past the end. A stage that is attached there must not
  // run in those, so 4 * a + 2 * b + c < n also gives the guard 4 * a + 2 * b < n.
  void skip_empty_tiles() {
    for (Guard guard : std::vector(result_.guards)) {
      if (guard.reduces || guard.is_from_window) continue;
      const std::vector<Expr> loops = Context{result_.loops}.variables_from(0);
      const auto is_in_it = [&](const Expr& loop) { return uses(guard.condition, loop); };
      while (std::ranges::count_if(loops, is_in_it) > 2) {
        const Expr& innermost = loops[guard.depth - 1];
        const std::optional<Interval> allowed = solve_for(innermost, guard.condition);
        if (!allowed || !allowed->max.defined()) break;
        guard = add_guard(substitute(guard.condition, {{innermost, integer(0)}}));
      }
    }
  }

  // An update must belong to the domain, and land on an element that the run holds.
  void guard_updates(const UpdateRegion& updates) {
    for (size_t k = 0; k < updates.dims.size(); ++k) {
      const ReduceRange& whole = formula_.ranges()[k];
      const Expr& position = result_.axes.at(whole.axis);
      add_guard(whole.begin <= position);
      add_guard(position < whole.end);
      guard_edges(updates.dims[k], position);
    }
    for (const Dim& dim : run_.dims) {
      if (!updates.targets[dim.axis].defined()) continue;
      const Expr target = substitute(updates.targets[dim.axis], result_.axes);
      add_guard(dim.origin <= target);
      add_guard(target < dim.origin + dim.size);
      guard_edges(dim, target);
    }
  }

  // An edge such as max(8 * o - 1, 0) gives a guard for each choice, since the prover does best with linear ones.
  void guard_edges(const Dim& dim, const Expr& coordinate) {
    if (dim.first.defined()) {
      for (const Expr& first : choices_of(dim.first, Op::max)) add_guard(first <= coordinate);
    }
    if (dim.last.defined()) {
      for (const Expr& last : choices_of(dim.last, Op::min)) add_guard(coordinate < last + 1);
    }
  }

  // The guards of a range stay inside its first loop, so that an empty range still leaves the identity as the result.
  void bind_ranges() {
    for (const ReduceRange& range : ranges_) {
      const size_t depth = depth_of(stage_.leaves[first_loop_of(stage_, range.axis)].axis);
      const bool is_reduction = result_.loops[depth - 1].role == Loop::Role::reduction;
      const auto guard = [&](const Expr& condition) {
        add_guard(substitute(condition, result_.axes), depth, is_reduction);
      };
      for (const LoopMeaning::Tail& tail : meaning_.tails) {
        if (contains(roots_of(stage_, tail.axis), range.axis)) guard(tail.condition);
      }
      const Expr& step = meaning_.values.at(range.axis);
      if (true_extents_.contains(range.axis)) guard(step < true_extents_.at(range.axis));
      result_.axes[range.axis] = substitute(range.begin + step, result_.axes);
    }
  }

  // A bound on indices in a reduction's `where` is a guard too, so that the loops stop there. Otherwise the last block
  // of an `rfactor`, whose tail is such a bound, would take as long as a full one.
  void guard_where() {
    const auto first = std::ranges::find(result_.loops, Loop::Role::reduction, &Loop::role);
    if (first == result_.loops.end()) return;
    for (const Expr& condition : conjuncts(formula_.where())) {
      if (condition->has_effect) return;
      const bool is_bound = condition->op == Op::lt || condition->op == Op::le;
      if (!is_bound || condition->operands[0]->type != DType::i64) continue;
      add_guard(substitute(condition, result_.axes), depth_of(first->axis), true);
    }
  }

  size_t depth_of(const Axis& axis) const {
    const auto loop = std::ranges::find_if(result_.loops, [&](const Loop& other) { return other.axis.same_as(axis); });
    return loop - result_.loops.begin() + 1;
  }

  // A guard goes as far out as its variables allow.
  Guard& add_guard(const Expr& condition, size_t least_depth = 0, bool is_reduction = false) {
    size_t depth = result_.loops.size();
    while (depth > least_depth && !uses(condition, result_.loops[depth - 1].variable)) --depth;
    const auto is_its_step = [&](const Loop& loop) {
      return loop.role == Loop::Role::scan && uses(condition, loop.variable);
    };
    return result_.guards.emplace_back(
        Guard{condition, depth, is_reduction || std::ranges::any_of(result_.loops, is_its_step)});
  }

  const StageData& stage_;
  const Formula& formula_;
  const Run& run_;
  std::vector<ReduceRange> ranges_;              // The formula's, or for a scatter the part of them that the run needs.
  ExprMap extents_;                              // Of the axes and reduction axes, before any split or fuse.
  ExprMap true_extents_;                         // Of the ranges whose loops run further than they do.
  std::multimap<size_t, const Dim*> slot_dims_;  // By the position of the leaf that their loops come before.
  LoopMeaning meaning_;
  NestLoops result_;
};

}  // namespace

NestLoops make_loops(const StageData& stage, const Formula& formula, const Run& run) {
  if (formula.is<Formula::Recurrence>()) {  // The stages of its body use its axis itself.
    const ReduceRange& rounds = formula.ranges()[0];
    NestLoops nest{.loops = {{rounds.axis, rounds.end, LoopKind::serial, Loop::Role::round, rounds.axis}}};
    for (const Expr& guard : run.guards) nest.guards.push_back({guard, 0});
    return nest;
  }
  LoopBuilder builder(stage, formula, run);
  return formula.is<Formula::Scatter>() ? std::move(builder).over_updates() : std::move(builder).over_points();
}

}  // namespace taut::detail
