// The primitives that add a copy of a tensor. They edit the schedule's copy of a formula, and never a Tensor.
#include <taut/schedule.h>

#include "schedule/directive.h"
#include "schedule/loops.h"

namespace taut {

using namespace detail;

namespace {

// After a cache_write of C it is C.local that reads C's sources, but the user may still name C as their reader.
void find_readers(ScheduleData& schedule, StageData& stage, const Tensor& source, std::set<StageData*>& found) {
  if (contains(stage.formula.sources(), source)) found.insert(&stage);
  for (const Definition* cache : stage.caches) find_readers(schedule, schedule.stages.at(cache), source, found);
}

std::set<StageData*> checked_readers(const Directive& directive, const Tensor& source,
                                     const std::vector<Tensor>& readers) {
  if (readers.empty()) directive.refuse("no reader is named", "list the tensors that are to read the cache");
  std::set<StageData*> stages;
  for (const Tensor& reader : readers) {
    if (reader.defined() && reader->formula.is_of_recurrence()) {
      directive.refuse(reader.name() + " is part of a recurrence", "name a stage of its body");
    }
    std::set<StageData*> found;
    find_readers(directive.schedule, directive.schedule.find(reader, directive.where), source, found);
    if (found.empty()) {
      directive.refuse(fmt::format("{} does not read {}", reader.name(), source.name()), "name its direct readers");
    }
    stages.merge(found);
  }
  return stages;
}

bool has_other_reader(const ScheduleData& schedule, const StageData& stage, const std::set<StageData*>& readers) {
  const auto is_its_result = [&](const Tensor& tensor) { return tensor.shared() == stage.definition; };
  return std::ranges::any_of(schedule.in_order(), [&](const StageData* other) {
    return std::ranges::count(readers, other) == 0 && std::ranges::any_of(other->formula.sources(), is_its_result);
  });
}

FormulaEdit redirect_reads(const Tensor& from, const Tensor& to) {
  return [from, to](Formula formula) {
    formula.transform(bottom_up(
        [&](const Expr& e) { return e->op == Op::read && tensor_of(e).same_as(from) ? read(to, indices_of(e)) : e; }));
    formula.transform_whole_inputs([&](const Tensor& input) { return input.same_as(from) ? to : input; });
    return formula;
  };
}

// Adds a copy of the source, and has the readers read that.
StageData& add_cache(const Directive& directive, const Tensor& source, std::string_view scope,
                     const std::set<StageData*>& readers) {
  const std::vector<Axis> axes = new_axes(source.shape().size());
  const Tensor cache = define(fmt::format("{}.{}", source.name(), scope), source.shape(), {source.dtype()},
                              {axes, Formula::Map{reads_at({source}, axes)}}, directive.where)[0];
  StageData& stage = directive.schedule.add(cache);
  stage.storage.scope = scope;
  for (StageData* reader : readers) {
    reader->edit_formula(redirect_reads(source, cache));
    reader->caches.push_back(cache.shared().get());
  }
  return stage;
}

// With d = 1, (a, b, c) becomes (panel, a, c, within). It serves for shapes as for indices.
Tuple in_panels(Tuple index, int d, const Expr& panel, const Expr& within) {
  index.erase(index.begin() + d);
  index.insert(index.begin(), panel);
  index.push_back(within);
  return index;
}

Tensor packed_copy(const Tensor& source, int d, int64_t width, Location where) {
  const Expr extent = source.shape()[d];
  const auto element = [&](const Tuple& at) {
    Tuple index(at.begin() + 1, at.end() - 1);
    index.insert(index.begin() + d, (at.front() * width) + at.back());
    return select(index[d] < extent, source(index), zero(source.dtype()));
  };
  return compute(in_panels(source.shape(), d, ceil_div(extent, width), width), element, source.name() + ".packed",
                 where);
}

}  // namespace

// for i: C(i) = A(i) + 1    ->    for i: A.local(i) = A(i);  for i: C(i) = A.local(i) + 1
Tensor Schedule::cache_read(const Tensor& source, std::string_view scope, const std::vector<Tensor>& readers,
                            Location where) {
  const Directive directive((*this)[{source, where}], Primitive::cache_read, fmt::format("\"{}\"", scope), where);
  const StageData& cache = add_cache(directive, source, scope, checked_readers(directive, source, readers));
  directive.record({std::string(scope), directive.ids(readers)});
  return cache.tensor();
}

// C(i, j) += B(k, j)    ->    B.packed(p, k, x) = B(k, p * width + x);  C(i, j) += B.packed(j / width, k, j % width)
Tensor Schedule::pack(const Tensor& source, const Axis& axis, int64_t width, const std::vector<Tensor>& readers,
                      Location where) {
  const Directive directive((*this)[{source, where}], Primitive::pack, fmt::format("{}, {}", name_of(axis), width),
                            where);
  const int d = directive.tensor_axis(axis);
  directive.require_positive(width, "width");
  Tensor packed = packed_copy(source, d, width, where);

  // The readers go through an inlined view of the source's own shape, so that their indices need no change.
  StageData& view = add_cache(directive, source, "panels", checked_readers(directive, source, readers));
  const std::vector<Axis> axes = view.formula.axes;
  view.replace_formula(
      {axes, Formula::Map{{read(packed, in_panels(as_exprs(axes), d, axes[d] / width, axes[d] % width))}}});
  view.computed = {{Placement::Kind::inlined}, where};
  view.caches.push_back(packed.shared().get());
  directive.schedule.add(packed);
  directive.record({directive.id(axis), width, directive.ids(readers)});
  return packed;
}

// B(i) = f(i);  C(i) = B(i);  D(i) = B(i)    ->    B(i) = f(i);  C(i) = B(i);  B.clone(i) = f(i);  D(i) = B.clone(i)
Tensor Schedule::clone_in(const Tensor& source, const std::vector<Tensor>& readers, Location where) {
  const Directive directive((*this)[{source, where}], Primitive::clone_in, "", where);
  StageData& stage = directive.stage;
  if (!stage.formula.is_per_element()) {
    directive.refuse(stage.name() + " is not made by compute", directive.hint_to_copy());
  }
  const std::set<StageData*> redirected = checked_readers(directive, source, readers);
  if (!stage.is_output && !has_other_reader(directive.schedule, stage, redirected)) {
    directive.refuse("nothing else would read " + stage.name(), "drop this directive");
  }
  const FormulaEdit to_clone = [axes = new_axes(source.shape().size())](const Formula& formula) {
    return formula.with_axes(axes);
  };
  const std::vector<Tensor> clones =
      define(stage.name() + ".clone", source.shape(), source->types, to_clone(stage.formula), where);
  directive.schedule.add(clones[0]).derive_from(stage, to_clone);
  for (StageData* reader : redirected) {
    for (const Tensor& clone : clones) reader->edit_formula(redirect_reads({source.shared(), clone.result()}, clone));
  }
  directive.record({directive.ids(readers)});
  return clones[source.result()];
}

// for i: for k: C(i) += A(i, k)    ->    for i: for k: C.local(i) += A(i, k);  for i: C(i) = C.local(i)
Tensor Schedule::cache_write(const Tensor& tensor, std::string_view scope, Location where) {
  const Directive directive((*this)[{tensor, where}], Primitive::cache_write, fmt::format("\"{}\"", scope), where);
  StageData& stage = directive.stage;
  if (!stage.formula.is_per_element()) {
    directive.refuse(stage.name() + " is not made by compute", directive.hint_to_copy());
  }
  const bool is_scan = stage.formula.is<Formula::Scan>();
  if (!is_scan && !std::ranges::is_sorted(stage.leaves, {}, &Leaf::reduces)) {
    directive.refuse("its reduction loops and its other loops are interleaved",
                     "call cache_write first, and reorder the loops of the cache");
  }
  const FormulaEdit to_cache = [axes = new_axes(tensor.shape().size())](const Formula& formula) {
    return formula.with_axes(axes);
  };
  const std::vector<Tensor> caches =
      define(fmt::format("{}.{}", stage.name(), scope), tensor.shape(), tensor->types, to_cache(stage.formula), where);
  StageData& cache = directive.schedule.add(caches[0]);
  cache.derive_from(stage, to_cache);
  cache.storage.scope = scope;

  // The axis of a scan is one of its own, so the copy keeps those loops.
  for (Leaf& leaf : stage.leaves) leaf.reduces = leaf.reduces && !is_scan;
  // The cache gets new loops over its own axes, and the reduction loops as they are by now.
  cache.relations = take_reduction_relations(stage);
  cache.leaves.resize(cache.formula.axes.size());
  std::ranges::copy_if(stage.leaves, std::back_inserter(cache.leaves), &Leaf::reduces);
  directive.schedule.hand_over_reduction_loops(stage, cache);
  stage.replace_formula({stage.formula.axes, Formula::Map{reads_at(caches, stage.formula.axes)}});
  directive.record({std::string(scope)});
  return caches[tensor.result()];
}

}  // namespace taut
