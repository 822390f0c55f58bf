// The one primitive that compiles and runs code, and so cannot stand with the others.
#include <taut/kernel.h>

#include "autoschedule/plan.h"
#include "schedule/directive.h"
#include "te/tensor/operator.h"

namespace taut {

using namespace detail;

namespace {

void check_precomputable(const Directive& directive, const Tensor& tensor, std::unordered_set<Tensor>& checked) {
  directive.require_intermediate();
  const StageData& stage = directive.stage;
  if (stage.definition->types.size() > 1) directive.refuse("it has several results", "precompute a copy of each");
  if (stage.computed.value.kind != Placement::Kind::root || stage.storage_directive()) {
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

void Schedule::precompute(const std::vector<Tensor>& stages, Location where) {
  std::unordered_set<Tensor> checked;
  std::unordered_set<Tensor> distinct;
  std::vector<Tensor> outputs;
  std::vector<Array> arrays;
  for (const Tensor& tensor : stages) {
    check_precomputable(Directive((*this)[{tensor, where}], "precompute()", where), tensor, checked);
    if (!distinct.insert(tensor).second) continue;
    outputs.push_back(tensor);
    arrays.emplace_back(tensor.shape(), tensor.dtype(), where);
  }
  if (outputs.empty()) return;

  const Schedule ahead = *this;  // NOLINT(performance-unnecessary-copy-initialization): it is changed below.
  ahead->outputs = outputs;
  ahead->scopes.clear();
  for (auto& [definition, stage] : ahead->stages) stage.is_output = distinct.contains(stage.tensor());
  // Strict floats are right whichever way the schedule is built later.
  build(ahead, outputs, {.strict_floats = true}, where).run(arrays, where);

  for (size_t k = 0; k < outputs.size(); ++k) {
    StageData& stage = (*this)->stage_of(outputs[k]);
    stage.formula = {stage.formula.axes, Formula::Constant{arrays[k]}};
    stage.relations.clear();
    stage.leaves.clear();
  }
}

}  // namespace taut
