// Substitute, then simplify: writes a formula over the leaf loops, and notes each read for its producer to relax.
#include "bound/nest.h"

#include <fmt/format.h>

#include "runtime/limits.h"
#include "runtime/refuse.h"
#include "schedule/loops.h"
#include "te/arith/interval.h"
#include "te/expr/print.h"
#include "te/tensor/guards.h"

namespace taut::detail {
namespace {

// A walk down the loops of a nest, which finishes expressions with what is known so far.
class Descent {
 public:
  Descent(Nest& nest, const Plan& plan)
      : nest_(nest), plan_(plan), context_(nest.realization->computed.context()), facts_(context_.facts()) {}

  void enter(const Loop& loop) {
    context_.loops.push_back(loop);
    facts_.bind(loop.variable, integer(0), loop.extent);
  }

  void assume(const Expr& guard) {
    std::ranges::copy(conjuncts(guard), std::back_inserter(context_.guards));
    facts_.assume(guard);
  }

  // Guards the effects, simplifies, and notes the reads.
  std::vector<Expr> finish(const std::vector<Expr>& lazy, size_t depth, bool is_control) {
    const GuardedExprs guarded = guard_effects(lazy, nest_.realization->stage->definition->where);
    std::vector<Expr> finished = facts_.simplify(guarded.roots);
    Rewriter inner_effects{[&](const Expr& original, const Expr& rebuilt) {
                             return is_effect(original->op) ? facts_.simplify(original) : rebuilt;
                           },
                           [](const Expr& e) { return !e->has_effect; }};
    ExprMap written;
    for (const auto& [original, effect] : guarded.effects) {
      if (effect->op == Op::read) {
        written.emplace(facts_.simplify(effect), with_operands(effect, inner_effects(effect->operands)));
      }
    }
    for (const Expr& read : find_all(finished, Op::read)) {
      const auto found = written.find(read);
      const bool is_known = found != written.end() && found->second->op == Op::read;
      note(read, is_known ? found->second : read, depth, is_control ? finished[0] : Expr());
    }
    return finished;
  }

  Wide unrolled_copies() const {
    Wide copies = 1;
    for (const Loop& loop : context_.loops) {
      copies *= loop.kind == LoopKind::unrolled ? loop.extent.as_int().value_or(1) : 1;
    }
    return copies;
  }

  const Facts& facts() const { return facts_; }

 private:
  void note(const Expr& read, const Expr& written, size_t depth, const Expr& within) {
    Access& access = nest_.accesses.emplace_back(Access{{&nest_, depth}, context_, read, written, within});
    std::ranges::copy(conjuncts(guard_of(read)), std::back_inserter(access.context.guards));
    const Tensor tensor = tensor_of(read);
    if (plan_.schedule.stage_of(tensor).is_input()) return;
    access.facts = facts_.assuming(guard_of(read));
    access.facts.assume(access.facts.simplify_around_effects(lies_within(indices_of(read), tensor.shape())));
  }

  Nest& nest_;
  const Plan& plan_;
  Context context_;
  Facts facts_;
};

class NestBuilder {
 public:
  NestBuilder(Nest& nest, const StageData& stage, const Formula& formula)
      : nest_(nest), run_(*nest.run), stage_(stage), formula_(formula) {}

  void build(const Expr& offset, const Plan& plan) {
    make_loops();
    nest_.indices = substitution(coordinates_)(run_.indices);
    if (!formula_.is<Formula::Scatter>()) bind_axes();
    bind_ranges();
    std::ranges::stable_sort(pending_, {}, &Guard::depth);

    // Initial values and results are written even if a reduction loop is empty, so they must not rely on one.
    Descent spatial(nest_, plan);
    Descent all(nest_, plan);
    descend(spatial, all);
    Rewriter to_loops = substitution(roots_);
    nest_.indices = spatial.facts().simplify(nest_.indices);
    nest_.combiner = formula_.combiner();
    nest_.combiner.finish = guard_effects(nest_.combiner.finish, where()).roots;
    std::vector<Expr> lazy = to_loops(formula_.values());
    const Expr takes_part = to_loops(formula_.where());
    for (Expr& value : lazy) value = select(takes_part, value, zero(value->type));
    const bool scatters = formula_.is<Formula::Scatter>();
    if (scatters) coordinates_ = pair_up(run_.indices, to_loops(formula_.targets()));
    const Expr place = substitute(offset, coordinates_);
    lazy.insert(lazy.end(), {takes_part, scatters ? place : integer(0)});

    nest_.values = all.finish(lazy, nest_.loops.size(), false);
    nest_.offset = scatters ? nest_.values.back() : spatial.facts().simplify(place);
    const Expr condition = nest_.values[formula_.values().size()];
    nest_.values.resize(formula_.values().size());
    if (!formula_.is<Formula::Map>()) nest_.values = next_state(condition);
  }

 private:
  Location where() const { return stage_.definition->where; }

  std::vector<const Dim*> dims_of(size_t axis) const {
    std::vector<const Dim*> dims;
    for (const Dim& dim : run_.dims) {
      if (std::cmp_equal(dim.axis, axis)) dims.push_back(&dim);
    }
    return dims;
  }

  // The stage's own loops run over the innermost dim of each axis. Any other dims get loops just outside those.
  void make_loops() {
    ExprMap extents;
    std::multimap<size_t, const Dim*> extra;
    for (size_t axis = 0; axis < formula_.axes.size() && !formula_.is<Formula::Scatter>(); ++axis) {
      const std::vector<const Dim*> dims = dims_of(axis);
      extents[formula_.axes[axis]] = dims.empty() ? integer(1) : dims.back()->size;
      for (size_t k = 0; k + 1 < dims.size(); ++k) extra.emplace(first_loop_of(stage_, formula_.axes[axis]), dims[k]);
    }
    for (const ReduceRange& range : formula_.ranges()) extents[range.axis] = loop_extent(range);

    std::vector<Expr> variables;
    for (const Leaf& leaf : stage_.leaves) {
      for (auto [entry, end] = extra.equal_range(variables.size()); entry != end; ++entry) {
        const Dim& dim = *entry->second;
        nest_.loops.push_back({new_variable(dim.coordinate->symbol->name), dim.size});
        coordinates_[dim.coordinate] = dim.origin + nest_.loops.back().variable;
      }
      variables.push_back(new_variable(leaf.axis.name()));
      nest_.loops.push_back({variables.back(), {}, leaf.kind, leaf.reduces, leaf.axis});
    }
    meaning_ = interpret_loops(stage_, extents, variables);
    auto extent = meaning_.extents.begin();
    for (Loop& loop : nest_.loops) loop.extent = loop.axis.defined() ? *extent++ : loop.extent;
    // Lanes run together, so it makes no difference where their loop stands. Innermost is simplest.
    std::ranges::stable_partition(nest_.loops, [](const Loop& loop) { return loop.kind != LoopKind::vectorized; });
    for (size_t axis = 0; axis < formula_.axes.size() && !formula_.is<Formula::Scatter>(); ++axis) {
      const std::vector<const Dim*> dims = dims_of(axis);
      if (!dims.empty()) {
        coordinates_[dims.back()->coordinate] = dims.back()->origin + meaning_.values.at(formula_.axes[axis]);
      }
    }
  }

  // A range that depends on a loop inside it, or on a lane, runs to its longest and is guarded.
  Expr loop_extent(const ReduceRange& range) {
    std::vector<Expr> axes;
    Facts facts;
    std::vector<Expr> late;
    const auto consider = [&](const Axis& axis, const Expr& begin, const Expr& end) {
      axes.push_back(axis);
      if (!uses(range.begin, axis) && !uses(range.end, axis)) return;
      facts.bind(axis, begin, end);
      for (size_t k = 0; k < stage_.leaves.size(); ++k) {
        const Leaf& leaf = stage_.leaves[k];
        const bool is_late = k >= first_loop_of(stage_, range.axis) || leaf.kind == LoopKind::vectorized;
        if (is_late && contains(roots_of(stage_, leaf.axis), axis)) late.push_back(axis);
      }
    };
    for (size_t d = 0; d < formula_.axes.size(); ++d) {
      consider(formula_.axes[d], integer(0), stage_.definition->shape[d]);
    }
    for (const ReduceRange& other : formula_.ranges()) consider(other.axis, other.begin, other.end);
    const bool has_data = range.begin->has_data || range.end->has_data;
    const Expr extent = facts.simplify_around_effects(has_data ? range.extent() : max(range.end - range.begin, 0));
    if (!uses_any(extent, late)) return extent;
    const Expr longest = extent->has_data ? Expr() : relax(extent, Side::high, axes, facts);
    if (!longest.defined()) {
      refuse(stage_.loops_changed.value_or(where()),
             {fmt::format("the range of {} in {} comes from data that depends on {}", range.axis.name(), stage_.name(),
                          late[0]->symbol->name),
              stage_.describe_loops(), "keep the loops of that axis outside it, and do not vectorize them"});
    }
    guarded_ranges_[range.axis] = extent;
    return longest;
  }

  void bind_axes() {
    for (size_t d = 0; d < formula_.axes.size(); ++d) roots_[formula_.axes[d]] = nest_.indices[d];
    for (const LoopMeaning::Tail& tail : meaning_.tails) {
      if (!reduces(stage_, tail.axis)) add_guard(tail.condition);
    }
    Rewriter to_loops = substitution(coordinates_);
    for (const Dim& dim : run_.dims) {
      const Expr& coordinate = coordinates_.at(dim.coordinate);
      for (const Expr& first : dim.first.defined() ? choices_of(dim.first, Op::max) : std::vector<Expr>()) {
        add_guard(first <= coordinate);
      }
      for (const Expr& last : dim.last.defined() ? choices_of(dim.last, Op::min) : std::vector<Expr>()) {
        add_guard(coordinate < last + 1);
      }
    }
    for (const Expr& guard : to_loops(run_.fresh)) add_guard(guard);
    for (const Expr& guard : to_loops(run_.guards)) add_guard(guard);
    for (const Expr& guard : conjuncts(lies_within(nest_.indices, stage_.definition->shape))) add_guard(guard);
  }

  void bind_ranges() {
    for (const ReduceRange& range : formula_.ranges()) {
      const Expr& step = meaning_.values.at(range.axis);
      const size_t depth = depth_of(stage_.leaves[first_loop_of(stage_, range.axis)].axis);
      const bool is_reduction = reduces(stage_, range.axis);
      for (const LoopMeaning::Tail& tail : meaning_.tails) {
        if (contains(roots_of(stage_, tail.axis), range.axis)) {
          add_guard(substitute(tail.condition, roots_), depth, is_reduction);
        }
      }
      if (const auto extent = guarded_ranges_.find(range.axis); extent != guarded_ranges_.end()) {
        add_guard(substitute(step < extent->second, roots_), depth, is_reduction);
      }
      roots_[range.axis] = substitute(range.begin + step, roots_);
    }
  }

  size_t depth_of(const Axis& axis) const {
    return std::ranges::find_if(nest_.loops, [&](const Loop& loop) { return loop.axis.same_as(axis); }) -
           nest_.loops.begin() + 1;
  }

  void add_guard(const Expr& condition, size_t least_depth = 0, bool is_reduction = false) {
    size_t depth = nest_.loops.size();
    while (depth > least_depth && !uses(condition, nest_.loops[depth - 1].variable)) --depth;
    pending_.push_back({condition, depth, is_reduction});
  }

  void check_extent(const Loop& loop, Wide unrolled_copies) const {
    if (is_rolled(loop.kind)) return;
    std::string cause;
    if (loop.extent->op != Op::constant) {
      cause = fmt::format("its extent {} is not a constant", loop.extent);
    } else if (unrolled_copies > max_unrolled_statements) {
      cause = fmt::format("that makes {} copies, above the limit of {}", unrolled_copies, max_unrolled_statements);
    } else {
      return;
    }
    refuse(stage_.leaves[stage_.position_of(loop.axis).value_or(0)].marked,
           {fmt::format("{}.{} cannot be {}: {}", stage_.name(), loop.axis.name(), kind_name(loop.kind), cause),
            stage_.describe_loops(), "split it by a small factor, and mark the inner loop"});
  }

  void descend(Descent& spatial, Descent& all) {
    auto guard = pending_.begin();
    for (size_t depth = 0; depth <= nest_.loops.size(); ++depth) {
      if (depth > 0) {
        Loop& loop = nest_.loops[depth - 1];
        loop.extent = (loop.reduces ? all : spatial).finish({substitute(loop.extent, roots_)}, depth - 1, true)[0];
        all.enter(loop);
        check_extent(loop, all.unrolled_copies());
        if (!loop.reduces) spatial.enter(loop);
      }
      for (; guard != pending_.end() && guard->depth == depth; ++guard) {
        const Expr condition = (guard->reduces ? all : spatial).finish({guard->condition}, depth, true)[0];
        if (is_true(condition)) continue;
        nest_.guards.push_back({condition, depth, guard->reduces});
        all.assume(condition);
        if (!guard->reduces) spatial.assume(condition);
      }
    }
  }

  // The values go in last, so that no condition on the state guards a read.
  std::vector<Expr> next_state(const Expr& condition) const {
    const std::vector<Expr>& combine = formula_.combiner().combine;
    const Expr takes_part = is_true(condition) ? condition : new_variable("where", DType::boolean);
    std::vector<Expr> lazy;
    for (size_t k = 0; k < combine.size(); ++k)
      lazy.push_back(select(takes_part, combine[k], formula_.combiner().state[k]));
    ExprMap values = pair_up(formula_.combiner().incoming, nest_.values);
    if (!is_true(condition)) values[takes_part] = condition;
    return substitution(std::move(values))(guard_effects(lazy, where()).roots);
  }

  Nest& nest_;
  const Run& run_;
  const StageData& stage_;
  const Formula& formula_;
  LoopMeaning meaning_;
  ExprMap coordinates_;     // Of the run, over the loops.
  ExprMap roots_;           // The formula's axes and reduction axes, likewise.
  ExprMap guarded_ranges_;  // The true extents of the ranges whose loops run further.
  std::vector<Guard> pending_;
};

}  // namespace

void add_nest(Realization& realization, size_t run, const StageData& stage, const Formula& formula, const Plan& plan) {
  Nest& nest = realization.nests.emplace_back(Nest{&realization, &realization.region.runs[run]});
  if (formula.is<Formula::Reduction>()) nest.kind = Nest::Kind::reduction;
  if (formula.is<Formula::Scatter>()) nest.kind = Nest::Kind::scatter;
  NestBuilder(nest, stage, formula).build(realization.region.offsets[run], plan);
}

}  // namespace taut::detail
