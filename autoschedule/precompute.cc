// The one primitive that compiles and runs code, and so cannot stand with the others in schedule/.
//
//   W.packed(p, k, x) = W(k, p * 48 + x)     becomes     W.packed = a constant array
//
// Weights are then packed once, and not in each call.
#include <taut/kernel.h>

#include "autoschedule/plan.h"
#include "runtime/array.h"
#include "runtime/scratch.h"
#include "schedule/directive.h"
#include "te/tensor/operator.h"

namespace taut {

using namespace detail;

namespace {

// `checked` has the stages that are known not to vary, so that many stages with one source look at it once.
void check_precomputable(const Directive& directive, const Tensor& tensor, std::unordered_set<Tensor>& checked) {
  const auto unchecked_sources = [&](const Tensor& t) {
    return checked.contains(t) ? std::vector<Tensor>() : directive.schedule.stage_of(t).formula.sources();
  };
  for (const Tensor& source : producers_first({tensor}, unchecked_sources)) {
    if (!checked.insert(source).second || !varies(directive.schedule.stage_of(source))) continue;
    directive.refuse(source.name() + " may differ from call to call",
                     "precompute what uses no placeholder, no size and no extern function");
  }
  directive.require_intermediate();
  const StageData& stage = directive.stage;
  if (stage.definition->types.size() > 1) directive.refuse("it has several results", "precompute a cache_read of each");
  if (stage.computed.value.kind != Placement::Kind::root || stage.storage_changed) {
    directive.refuse("it is given a place or a layout", "leave it at root, and use pack for a layout");
  }
}

// One block can have huge pages, which are quicker to get and to stream through than those of many small arrays.
std::vector<Array> arrays_in_one_block(const std::vector<Tensor>& tensors, Location where) {
  std::vector<int64_t> starts{0};
  for (const Tensor& tensor : tensors) {
    const int64_t bytes = product_of(tensor.shape())->payload * byte_size(tensor.dtype());
    starts.push_back(starts.back() + ((bytes + cache_line_bytes - 1) / cache_line_bytes * cache_line_bytes));
  }
  const auto block = std::make_shared<Array>(Shape{starts.back()}, DType::u8, where);
  prefer_huge_pages(block->data(), starts.back());
  std::vector<Array> arrays;
  for (const Tensor& tensor : tensors) {
    void* data = static_cast<char*>(block->data()) + starts[arrays.size()];
    arrays.push_back(Array::wrap(data, tensor.shape(), tensor.dtype(), block, where));
  }
  return arrays;
}

// Builds and runs a copy of the schedule that has these stages as its outputs.
std::vector<Array> values_as_scheduled(const Schedule& schedule, const std::vector<Tensor>& outputs, bool cached,
                                       Location where) {
  const std::vector<Array> arrays = arrays_in_one_block(outputs, where);
  const Schedule ahead = schedule;  // NOLINT(performance-unnecessary-copy-initialization): it is changed below.
  ahead->outputs = outputs;
  ahead->scopes.clear();  // A scope whose caches are not among these stages would be refused.
  for (auto& [definition, stage] : ahead->stages) stage.is_output = false;
  for (const Tensor& output : outputs) ahead->stage_of(output).is_output = true;
  // Strict floats are right whichever way the schedule is built later.
  build(ahead, outputs, {.strict_floats = true, .cached = cached}, where).run(arrays, where);
  return arrays;
}

}  // namespace

void Schedule::precompute(const std::vector<Tensor>& stages, Location where) {
  precompute_stages(*this, stages, /*cached=*/false, where);
}

void detail::precompute_stages(Schedule& s, const std::vector<Tensor>& stages, bool cached, Location where) {
  ScheduleData& schedule = *s.shared();
  std::unordered_set<Tensor> checked, seen;
  std::vector<Tensor> distinct;
  std::vector<TensorId> ids;
  for (const Tensor& tensor : stages) {
    check_precomputable(Directive(s[{tensor, where}], Primitive::precompute, "", where), tensor, checked);
    if (seen.insert(tensor).second) distinct.push_back(tensor);
    ids.push_back(id_of(schedule, tensor));
  }
  const std::vector<Array> values =
      distinct.empty() ? std::vector<Array>() : values_as_scheduled(s, distinct, cached, where);
  for (size_t k = 0; k < distinct.size(); ++k) {
    StageData& stage = schedule.stage_of(distinct[k]);
    stage.replace_formula({stage.formula.axes, Formula::Constant{values[k]}});
    stage.relations.clear();
    stage.leaves.clear();
  }
  append_instruction(schedule, Primitive::precompute, {ids});
}

}  // namespace taut
