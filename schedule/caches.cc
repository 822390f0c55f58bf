// The primitives that add a stage. They change the schedule's copy of a formula, never a Tensor.
#include <taut/schedule.h>

#include <ranges>

#include "schedule/directive.h"
#include "schedule/loops.h"
#include "te/arith/facts.h"

namespace taut {

using namespace detail;

namespace {

// The stage, or those of its helpers, that now read the source.
void find_readers(ScheduleData& schedule, StageData& stage, const Tensor& source, std::set<StageData*>& found) {
  if (contains(stage.formula.sources(), source)) found.insert(&stage);
  for (const Definition* helper : stage.caches) find_readers(schedule, schedule.stages.at(helper), source, found);
}

void redirect_reads(Formula& formula, const Tensor& from, const Tensor& to) {
  formula.transform(bottom_up(
      [&](const Expr& e) { return e->op == Op::read && tensor_of(e).same_as(from) ? read(to, indices_of(e)) : e; }));
  formula.transform_whole_inputs([&](const Tensor& input) { return input.same_as(from) ? to : input; });
}

Formula copy_of(const std::vector<Tensor>& sources, const std::vector<Axis>& axes) {
  Formula::Map copy;
  for (const Tensor& source : sources) copy.values.push_back(read(source, as_exprs(axes)));
  return {axes, copy};
}

// Hands the reduction loops of one stage, with their marks and what is attached to them, to a new one.
void hand_over_reduction_loops(ScheduleData& schedule, StageData& from, StageData& to) {
  for (const Leaf& leaf : from.leaves) {
    if (!leaf.reduces) continue;
    Leaf& new_leaf = to.leaves[to.position_of(leaf.axis).value_or(0)];
    new_leaf = {leaf.axis, new_leaf.reduces, leaf.kind, leaf.marked, leaf.moved, leaf.prefetches};
    if (leaf.kind != LoopKind::serial) to.loops_changed = leaf.marked;
    if (!leaf.prefetches.empty()) to.loops_changed = leaf.prefetches[0].where;
    schedule.move_attachments(from, leaf.axis, to, leaf.axis);
  }
  std::erase_if(from.leaves, [](const Leaf& leaf) { return leaf.reduces; });
  from.caches.push_back(to.definition.get());
}

// The stage's reduction with one range per reduction loop, and the tails as part of `where`.
Formula over_reduction_loops(const StageData& stage) {
  Formula formula = stage.formula;
  auto& reduction = std::get<Formula::Reduction>(formula.body);
  const std::vector<Expr>& shape = stage.definition->shape;
  ExprMap extents = pair_up(as_exprs(formula.axes), shape);
  for (const ReduceRange& range : formula.ranges()) extents[range.axis] = range.extent();
  std::vector<Expr> variables;
  for (const Leaf& leaf : stage.leaves) variables.push_back(new_variable(leaf.axis.name()));
  const LoopMeaning meaning = interpret_loops(stage, extents, variables);

  ExprMap values;
  for (const ReduceRange& range : formula.ranges()) {
    values[range.axis] = substitute(range.begin + meaning.values.at(range.axis), values);
  }
  reduction.ranges.clear();
  ExprMap handles;
  for (size_t k = 0; k < variables.size(); ++k) {
    if (!stage.leaves[k].reduces) continue;
    reduction.ranges.push_back({stage.leaves[k].axis, integer(0), meaning.extents[k]});
    handles[variables[k]] = stage.leaves[k].axis;
  }
  for (const LoopMeaning::Tail& tail : meaning.tails) {
    if (reduces(stage, tail.axis)) reduction.where = tail.condition && reduction.where;
  }
  formula.transform(substitution(values));
  formula.transform(substitution(handles));
  return formula;
}

void check_rfactor(const Directive& directive, const Axis& axis) {
  const StageData& stage = directive.stage;
  const size_t position = directive.loop(axis);
  if (!stage.formula.is<Formula::Reduction>() || !stage.leaves[position].reduces) {
    directive.refuse(axis.name() + " is not a loop of a reduction", "name a reduction loop");
  }
  const Algebra algebra = stage.formula.combiner().algebra;
  if (algebra == Algebra::sequential) {
    directive.refuse("its reducer is not declared associative", "give the Reducer an Algebra, if it has one");
  }
  const bool is_outermost = std::ranges::find_if(stage.leaves, &Leaf::reduces)->axis.same_as(axis);
  if (algebra == Algebra::associative && !(is_outermost && keeps_reduction_order(stage))) {
    directive.refuse("its reducer is not declared commutative, so each partial must be a run of neighbours",
                     "keep the reduction loops in order, and factor the outermost");
  }
}

}  // namespace

// for i: C(i) = A(i) + 1    ->    for i: A.local(i) = A(i);  for i: C(i) = A.local(i) + 1
Tensor Schedule::cache_read(const Tensor& source, std::string_view scope, const std::vector<Tensor>& readers,
                            Location where) {
  const Directive directive((*this)[{source, where}], fmt::format("cache_read(\"{}\")", scope), where);
  ScheduleData& schedule = directive.schedule;
  if (readers.empty()) directive.refuse("no reader is named", "list the tensors that are to read the cache");
  std::set<StageData*> stages;
  for (const Tensor& reader : readers) {
    std::set<StageData*> found;
    find_readers(schedule, schedule.find(reader, where), source, found);
    if (found.empty()) {
      directive.refuse(fmt::format("{} does not read {}", reader.name(), source.name()), "name its direct readers");
    }
    stages.merge(found);
  }
  const Formula copy = copy_of({source}, new_axes(source.shape().size()));
  Tensor cache = define(fmt::format("{}.{}", source.name(), scope), source.shape(), {source.dtype()}, copy, where)[0];
  schedule.add(cache).storage.scope = scope;
  for (StageData* stage : stages) {
    redirect_reads(stage->formula, source, cache);
    stage->caches.push_back(cache.shared().get());
  }
  return cache;
}

// C(i, j) += B(k, j)    ->    B.packed(p, k, x) = B(k, p * width + x);  C(i, j) += B.packed(j / width, k, j % width)
Tensor Schedule::pack(const Tensor& source, const Axis& axis, int64_t width, const std::vector<Tensor>& readers,
                      Location where) {
  const Directive directive((*this)[{source, where}], fmt::format("pack({}, {})", name_of(axis), width), where);
  const int d = directive.tensor_axis(axis);
  directive.require_positive(width, "width");
  const Expr extent = source.shape()[d];
  const auto in_panels = [&](Tuple index, const Expr& panel, const Expr& within) {
    index.erase(index.begin() + d);
    index.insert(index.begin(), panel);
    index.push_back(within);
    return index;
  };
  const auto element = [&](const Tuple& at) {
    Tuple index(at.begin() + 1, at.end() - 1);
    index.insert(index.begin() + d, (at.front() * width) + at.back());
    return select(index[d] < extent, source(index), zero(source.dtype()));
  };
  const Tensor packed =
      compute(in_panels(source.shape(), ceil_div(extent, width), width), element, source.name() + ".packed", where);

  // The readers go through a view of the source's own shape, so their indices are checked as before.
  const Tensor view = cache_read(source, "panels", readers, where);
  Formula& formula = directive.schedule.stage_of(view).formula;
  formula.body =
      Formula::Map{{read(packed, in_panels(as_exprs(formula.axes), formula.axes[d] / width, formula.axes[d] % width))}};
  directive.schedule.add(packed);
  directive.schedule.stage_of(view).caches.push_back(packed.shared().get());
  (*this)[view].compute_inline(where);
  return packed;
}

// for i: for k: C(i) += A(i, k)    ->    for i: for k: C.local(i) += A(i, k);  for i: C(i) = C.local(i)
Tensor Schedule::cache_write(const Tensor& tensor, std::string_view scope, Location where) {
  const Directive directive((*this)[{tensor, where}], fmt::format("cache_write(\"{}\")", scope), where);
  StageData& stage = directive.stage;
  if (!stage.formula.is_per_element()) {
    directive.refuse(stage.name() + " is not made by compute", "use cache_read for its readers");
  }
  if (!std::ranges::is_sorted(stage.leaves, {}, &Leaf::reduces)) {
    directive.refuse("its reduction loops and its other loops are interleaved",
                     "call cache_write first, and reorder the loops of the cache");
  }
  const std::vector<Tensor> caches = define(fmt::format("{}.{}", stage.name(), scope), tensor.shape(), tensor->types,
                                            stage.formula.with_new_axes(), where);
  StageData& cache = directive.schedule.add(caches[0]);
  cache.storage.scope = scope;
  cache.relations = take_reduction_relations(stage);
  cache.leaves.resize(cache.formula.axes.size());
  std::ranges::copy_if(stage.leaves, std::back_inserter(cache.leaves), &Leaf::reduces);
  hand_over_reduction_loops(directive.schedule, stage, cache);
  stage.formula = copy_of(caches, stage.formula.axes);
  return caches[tensor.result()];
}

// for a: for b: C += A(a, b)    ->    for a: for b: C.partial(a) += A(a, b);  for r: C += C.partial(r)
Tensor Schedule::rfactor(const Tensor& tensor, const Axis& axis, Location where) {
  const Directive directive((*this)[{tensor, where}], fmt::format("rfactor({})", name_of(axis)), where);
  StageData& stage = directive.stage;
  check_rfactor(directive, axis);

  Formula formula = over_reduction_loops(stage).with_new_axes();
  auto& partial = std::get<Formula::Reduction>(formula.body);
  const auto is_factored = [&](const ReduceRange& range) { return range.axis.same_as(axis); };
  const Expr count = Facts().simplify(std::ranges::find_if(formula.ranges(), is_factored)->end);
  std::erase_if(partial.ranges, is_factored);
  std::vector<Expr> inner_loops;
  for (const ReduceRange& range : std::views::reverse(formula.ranges())) {
    inner_loops.push_back(range.axis);
    if (!uses_any(range.end, inner_loops)) continue;
    directive.refuse(fmt::format("the extent of {} depends on a loop inside it", range.axis.name()),
                     "keep such loops apart and in the order of the definition");
  }
  if (!is_over_sizes(count)) {
    directive.refuse(fmt::format("the extent of {} depends on data or on another loop", axis.name()),
                     "split it, and factor the part whose extent is fixed");
  }
  formula.axes.insert(formula.axes.begin(), axis);
  partial.combiner.finish = partial.combiner.state;
  std::vector<Expr> shape = tensor.shape();
  shape.insert(shape.begin(), count);
  std::vector<DType> types;
  for (const Expr& member : formula.combiner().state) types.push_back(member->type);
  const std::vector<Tensor> partials = define(stage.name() + ".partial", shape, types, std::move(formula), where);

  const Axis across = taut::reduce_axis(count, axis.name() + "_partial");
  take_reduction_relations(stage);
  const auto place = std::next(stage.leaves.begin(), static_cast<ptrdiff_t>(directive.loop(axis)));
  stage.leaves.insert(place, Leaf{across});
  hand_over_reduction_loops(directive.schedule, stage, directive.schedule.add(partials[0]));
  stage.leaves[directive.loop(across)].reduces = true;
  std::vector<Axis> indices = stage.formula.axes;
  indices.insert(indices.begin(), across);
  stage.formula.body = Formula::Reduction{
      {{across, integer(0), count}}, copy_of(partials, indices).values(), boolean(true), stage.formula.combiner()};
  return partials[std::min<size_t>(tensor.result(), partials.size() - 1)];
}

}  // namespace taut
