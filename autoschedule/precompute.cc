// The one primitive that compiles and runs code, and so cannot stand with the others in schedule/.
//
//   W.packed(p, k, x) = W(k, p * 48 + x)     becomes     W.packed = a constant array
//
// Weights are then packed once, and not in each call.
#include "autoschedule/precompute.h"

#include "autoschedule/estimates.h"
#include "autoschedule/plan.h"
#include "codegen/views.h"
#include "runtime/mapped_pages.h"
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

// Builds and runs a copy of the schedule that has these stages as its outputs.
std::vector<Array> values_as_scheduled(const Schedule& schedule, const std::vector<Tensor>& outputs,
                                       Precomputation& ahead, Location where) {
  const Schedule copy = schedule;  // NOLINT(performance-unnecessary-copy-initialization): it is changed below.
  copy->outputs = outputs;
  copy->scopes.clear();  // A scope whose caches are not among these stages would be refused.
  for (auto& [definition, stage] : copy->stages) stage.is_output = false;
  for (const Tensor& output : outputs) copy->stage_of(output).is_output = true;
  // Strict floats are right whichever way the schedule is built later.
  const BuildOptions options{.strict_floats = true, .cached = ahead.cached};
  KernelImage& image = ahead.images.emplace_back();
  const Kernel kernel = build_with_image(copy, outputs, options, &image, where);
  return precomputed_by(kernel, image.constants, where);
}

// A model's weights are packed a part at a time, so that they are never all in memory twice. Stages of one shape stay
// together, since equal ones share their code.
std::vector<std::vector<Tensor>> in_batches(std::vector<Tensor> stages) {
  constexpr double least_bytes = 32 << 20, most_batches = 4;
  const auto bytes_of_stage = [](const Tensor& stage) { return estimated_elements(stage) * byte_size(stage.dtype()); };
  std::ranges::stable_sort(stages, std::greater(), bytes_of_stage);
  double all_bytes = 0;
  for (const Tensor& stage : stages) all_bytes += bytes_of_stage(stage);
  std::vector<std::vector<Tensor>> batches;
  double room = 0;
  for (const Tensor& stage : stages) {
    if (room <= 0) {
      batches.emplace_back();
      room = std::max(all_bytes / most_batches, least_bytes);
    }
    batches.back().push_back(stage);
    room -= bytes_of_stage(stage);
  }
  return batches;
}

}  // namespace

void Schedule::precompute(const std::vector<Tensor>& stages, Location where) {
  Precomputation ahead;
  precompute_stages(*this, stages, ahead, where);
}

// They lie in one block. That can have huge pages, which are quicker to get and to stream through than small ones.
std::vector<Array> detail::precomputed_by(const Kernel& kernel, const std::vector<Array>& constants, Location where) {
  std::vector<int64_t> starts{0};
  for (const ArgumentRule& output : signature_of(kernel)) {
    const int64_t bytes = bytes_of(output.name, output.shape, output.type, where);
    starts.push_back(starts.back() + ((bytes + cache_line_bytes - 1) / cache_line_bytes * cache_line_bytes));
  }
  const auto block = std::make_shared<Array>(Shape{starts.back()}, DType::u8, where);
  prefer_huge_pages(block->data(), starts.back());
  std::vector<Array> arrays;
  for (const ArgumentRule& output : signature_of(kernel)) {
    void* data = static_cast<char*>(block->data()) + starts[arrays.size()];
    arrays.push_back(Array::wrap(data, output.shape, output.type, block, where));
  }
  kernel.run(arrays, where);
  std::ranges::for_each(constants, release_pages);
  return arrays;
}

void detail::precompute_stages(Schedule& s, const std::vector<Tensor>& stages, Precomputation& ahead, Location where) {
  ScheduleData& schedule = *s.shared();
  std::unordered_set<Tensor> checked, seen;
  std::vector<Tensor> distinct;
  std::vector<TensorId> ids;
  for (const Tensor& tensor : stages) {
    check_precomputable(Directive(s[{tensor, where}], Primitive::precompute, "", where), tensor, checked);
    if (seen.insert(tensor).second) distinct.push_back(tensor);
    ids.push_back(id_of(schedule, tensor));
  }
  std::unordered_map<Tensor, Array> values;
  for (const std::vector<Tensor>& batch : in_batches(distinct)) {
    const std::vector<Array> arrays = values_as_scheduled(s, batch, ahead, where);
    for (size_t k = 0; k < batch.size(); ++k) values.emplace(batch[k], ahead.values.emplace_back(arrays[k]));
  }
  for (const Tensor& tensor : distinct) {
    StageData& stage = schedule.stage_of(tensor);
    stage.replace_formula({stage.formula.axes, Formula::Constant{values.at(tensor)}});
    stage.relations.clear();
    stage.leaves.clear();
  }
  append_instruction(schedule, Primitive::precompute, {ids});
}

}  // namespace taut
