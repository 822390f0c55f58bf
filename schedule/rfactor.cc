// Turns one loop of a reduction into an axis of a new stage of partial results, which is then free to be parallel.
//
//   for ko:                           for ko:
//     for ki:                           for ki: C.partial(ko) += A(ko * 8 + ki)
//       C += A(ko * 8 + ki)           for r:    C += C.partial(r)
//
// The splits and fuses of the reduction loops are written into the new formula, whose ranges are the loops themselves.
#include "schedule/rfactor.h"

#include <taut/schedule.h>

#include <ranges>

#include "schedule/directive.h"
#include "schedule/loops.h"
#include "te/arith/facts.h"

namespace taut {

using namespace detail;

namespace {

// A tail runs past the end of its axis, and `where` masks the values there. But the extent of a later range is
// evaluated before `where` is, so one that reads data must be masked too: with k in 0..X(j), the extent of k becomes
// select(j < n, X(j), 0).
Expr extent_masked_in_tails(const std::vector<ReduceRange>& roots, size_t k) {
  Expr extent = roots[k].extent();
  if (!extent->has_effect) return extent;
  for (const ReduceRange& earlier : roots | std::views::take(k) | std::views::reverse) {
    if (uses(extent, earlier.axis)) extent = select(earlier.axis < earlier.end, extent, 0);
  }
  return extent;
}

// The same reduction with one range for each reduction loop of the stage. The tails become part of `where`:
// a sum over k in 0..100 that is split by 8 becomes one over ko in 0..13 and ki in 0..8, where ko * 8 + ki < 100.
Formula over_reduction_loops(Formula formula, const StageData& stage) {
  const std::vector<ReduceRange> roots = formula.ranges();
  ExprMap extents = pair_up(as_exprs(formula.axes), stage.definition->shape);
  for (size_t k = 0; k < roots.size(); ++k) extents[roots[k].axis] = extent_masked_in_tails(roots, k);
  // A loop that was never split is its root axis. It needs a variable of its own until the roots are replaced.
  std::vector<Expr> variables;
  for (const Leaf& leaf : stage.leaves) variables.push_back(new_variable(leaf.axis.name()));
  const LoopMeaning loops = interpret_loops(stage, extents, variables);

  auto& reduction = std::get<Formula::Reduction>(formula.body);
  reduction.ranges.clear();
  ExprMap leaves;
  for (size_t k = 0; k < variables.size(); ++k) {
    if (!stage.leaves[k].reduces) continue;
    reduction.ranges.push_back({stage.leaves[k].axis, integer(0), loops.extents[k]});
    leaves[variables[k]] = stage.leaves[k].axis;
  }
  for (const LoopMeaning::Tail& tail : loops.tails) {
    if (reduces(stage, tail.axis)) reduction.where = tail.condition && reduction.where;
  }
  ExprMap values;
  for (const ReduceRange& root : roots) values[root.axis] = substitute(root.begin + loops.values.at(root.axis), values);
  formula.transform(substitution(values));
  formula.transform(substitution(leaves));
  return formula;
}

// Gives the formula of the partial results: the factored loop is its first axis, and its results are the states.
FormulaEdit factor_out(const StageData& stage, const Axis& loop) {
  // The edit runs again on the stage's meaning, by when these loops have gone to the new stage.
  const StageData loops{
      .definition = stage.definition, .formula = {}, .relations = stage.relations, .leaves = stage.leaves};
  return [loops, loop, axes = new_axes(stage.formula.axes.size())](Formula whole) {
    Formula formula = over_reduction_loops(std::move(whole), loops).with_axes(axes);
    auto& partial = std::get<Formula::Reduction>(formula.body);
    std::erase_if(partial.ranges, [&](const ReduceRange& range) { return range.axis.same_as(loop); });
    partial.combiner.finish = partial.combiner.state;
    formula.axes.insert(formula.axes.begin(), loop);
    return formula;
  };
}

// Gives the formula that is left: a reduction of the partial results by the same reducer.
FormulaEdit merge_partials(const std::vector<Tensor>& partials, const Axis& across) {
  return [partials, across](Formula formula) {
    std::vector<Axis> indices = formula.axes;
    indices.insert(indices.begin(), across);
    formula.body = Formula::Reduction{{{across, integer(0), partials[0].shape()[0]}},
                                      reads_at(partials, indices),
                                      boolean(true),
                                      formula.combiner().of_states()};
    return formula;
  };
}

std::optional<Refusal> objection_of_algebra(const StageData& stage, const Axis& loop) {
  const Algebra algebra = stage.formula.combiner().algebra;
  if (algebra == Algebra::sequential) {
    return Refusal{.cause = "its reducer is not declared associative",
                   .hint = "give the Reducer an Algebra, if it has one"};
  }
  const bool is_outermost = std::ranges::find_if(stage.leaves, &Leaf::reduces)->axis.same_as(loop);
  if (algebra == Algebra::associative && !(is_outermost && keeps_reduction_order(stage))) {
    return Refusal{.cause = "its reducer is not declared commutative, so each partial must be a run of neighbours",
                   .hint = "keep the reduction loops in order, and factor the outermost"};
  }
  return std::nullopt;
}

Expr count_of_partials(const StageData& stage, const Axis& loop) {
  const std::vector<ReduceRange> ranges = over_reduction_loops(stage.formula, stage).ranges();
  const auto factored =
      std::ranges::find_if(ranges, [&](const ReduceRange& range) { return range.axis.same_as(loop); });
  return Facts().simplify(factored->end);
}

// The loop's extent becomes part of a shape, and the other loops become ranges, which may use only earlier ones.
std::optional<Refusal> objection_of_extents(const StageData& stage, const Axis& loop) {
  const std::vector<ReduceRange> ranges = over_reduction_loops(stage.formula, stage).ranges();
  std::vector<Expr> inner_loops;
  for (const ReduceRange& range : std::views::reverse(ranges)) {
    if (range.axis.same_as(loop)) continue;
    inner_loops.push_back(range.axis);
    if (!uses_any(range.end, inner_loops)) continue;
    return Refusal{.cause = fmt::format("the extent of {} depends on a loop inside it", range.axis.name()),
                   .hint = "do not reorder or fuse a loop with one that its extent depends on"};
  }
  if (is_over_sizes(count_of_partials(stage, loop))) return std::nullopt;
  return Refusal{.cause = fmt::format("the extent of {} depends on data or on another loop", loop.name()),
                 .hint = "cut it with split_parts, and factor the outer loop"};
}

}  // namespace

std::optional<Refusal> detail::objection_to_rfactor(const StageData& stage, const Axis& loop) {
  if (stage.formula.is<Formula::Scan>()) {
    return Refusal{.cause = stage.name() + " is a scan, which needs no partials",
                   .hint = "make the outer loop of its axis parallel instead"};
  }
  if (stage.formula.is<Formula::Scatter>()) {
    return Refusal{
        .cause = stage.name() + " is a scatter, which has no partials",
        .hint = "give it one more axis, with the loop's axis as its index, and reduce over that in a new stage"};
  }
  if (!stage.formula.is<Formula::Reduction>() || !reduces(stage, loop)) {
    return Refusal{.cause = loop.name() + " is not a loop of a reduction", .hint = "name a reduction loop"};
  }
  if (std::optional<Refusal> objection = objection_of_algebra(stage, loop)) return objection;
  return objection_of_extents(stage, loop);
}

Tensor Schedule::rfactor(const Tensor& tensor, const Axis& axis, Location where) {
  const Directive directive((*this)[{tensor, where}], Primitive::rfactor, name_of(axis), where);
  StageData& stage = directive.stage;
  const size_t position = directive.loop(axis);
  if (const std::optional<Refusal> objection = objection_to_rfactor(stage, axis)) {
    directive.refuse(objection->cause, objection->hint);
  }
  std::vector<Expr> shape = tensor.shape();
  shape.insert(shape.begin(), count_of_partials(stage, axis));
  std::vector<DType> types;
  for (const Expr& member : stage.formula.combiner().state) types.push_back(member->type);
  const FormulaEdit to_partial = factor_out(stage, axis);
  const std::vector<Tensor> partials =
      define(stage.name() + ".partial", shape, types, to_partial(stage.formula), where);
  StageData& partial = directive.schedule.add(partials[0]);
  partial.derive_from(stage, to_partial);

  // The loop over the partial results takes the place of the factored one, once the old reduction loops have left.
  const Axis across = taut::reduce_axis(shape[0], axis.name() + "_partial");
  take_reduction_relations(stage);
  stage.leaves.insert(std::next(stage.leaves.begin(), static_cast<ptrdiff_t>(position)), Leaf{across});
  directive.schedule.hand_over_reduction_loops(stage, partial);
  stage.leaves[directive.loop(across)].reduces = true;
  stage.edit_formula(merge_partials(partials, across));
  directive.number_loops({across});
  directive.record({directive.id(axis)});
  return partials[std::min<size_t>(tensor.result(), partials.size() - 1)];
}

}  // namespace taut
