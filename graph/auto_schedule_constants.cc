// The two primitives that prepare constants ahead of time.
#include <taut/auto_schedule.h>
#include <taut/kernel.h>

#include "graph/auto_schedule_plan.h"
#include "schedule/directive.h"
#include "te/operator.h"

namespace taut {

using namespace detail;

namespace {

void check_precomputable(const Directive& directive, const Tensor& tensor, std::unordered_set<Tensor>& checked) {
  directive.require_intermediate();
  const StageData& stage = directive.stage;
  if (stage.definition->types.size() > 1) directive.refuse("it has several results", "precompute a copy of each");
  if (stage.computed.value.kind != Placement::Kind::root || has_storage_directive(stage)) {
    directive.refuse("it is given a place or a layout", "leave it at root, and use pack for a layout");
  }
  const auto unchecked_sources = [&](const Tensor& t) {
    return checked.contains(t) ? std::vector<Tensor>() : directive.schedule.stage_of(t).formula.sources();
  };
  for (const Tensor& source : producers_first({tensor}, unchecked_sources)) {
    if (!checked.insert(source).second || !varies(directive.schedule.stage_of(source))) continue;
    directive.refuse(source.name() + " may differ from call to call",
                     "precompute what uses no placeholder, no size and no extern function");
  }
}

}  // namespace

std::vector<Tensor> stages_of(const Schedule& schedule) {
  std::vector<Tensor> stages;
  for (const StageData* stage : schedule->in_order()) stages.emplace_back(stage->definition, 0);
  return stages;
}

// C(i, j) += B(k, j)    ->    B.packed(p, k, x) = B(k, p * width + x);  C(i, j) += B.packed(j / width, k, j % width)
Tensor pack(Schedule& schedule, const Tensor& source, const Axis& axis, int64_t width,
            const std::vector<Tensor>& readers, Location where) {
  const Directive directive(schedule[{source, where}], fmt::format("pack({}, {})", name_of(axis), width), where);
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
  const Tensor packed = compute(in_panels(source.shape(), (extent + (width - 1)) / width, width), element,
                                source.name() + ".packed", where);

  // The readers go through a view of the source's own shape, so their indices are checked as before.
  const Tensor view = schedule.cache_read(source, "panels", readers, where);
  Formula& formula = schedule->stage_of(view).formula;
  formula.values = {read(packed, in_panels(as_exprs(formula.axes), formula.axes[d] / width, formula.axes[d] % width))};
  schedule->add(packed);
  schedule->stage_of(view).helpers.push_back(packed.shared().get());
  schedule[view].compute_inline(where);
  return packed;
}

void precompute(Schedule& schedule, const std::vector<Tensor>& tensors, Location where) {
  std::unordered_set<Tensor> checked;
  std::unordered_set<Tensor> distinct;
  std::vector<Tensor> outputs;
  std::vector<Array> arrays;
  for (const Tensor& tensor : tensors) {
    check_precomputable(Directive(schedule[{tensor, where}], "precompute()", where), tensor, checked);
    if (!distinct.insert(tensor).second) continue;
    outputs.push_back(tensor);
    arrays.emplace_back(tensor.shape(), tensor.dtype(), where);
  }
  if (outputs.empty()) return;

  const Schedule ahead = schedule;  // NOLINT(performance-unnecessary-copy-initialization): it is changed below.
  ahead->outputs = outputs;
  ahead->scopes.clear();
  for (auto& [definition, stage] : ahead->stages) stage.is_output = distinct.contains(Tensor(stage.definition, 0));
  // Strict floats are right whichever way the schedule is built later.
  build(ahead, outputs, {.strict_floats = true}, where).run(arrays, where);

  for (size_t k = 0; k < outputs.size(); ++k) {
    StageData& stage = schedule->stage_of(outputs[k]);
    stage.formula = {.axes = stage.formula.axes, .data = arrays[k]};
    stage.relations.clear();
    stage.leaves.clear();
  }
}

}  // namespace taut
