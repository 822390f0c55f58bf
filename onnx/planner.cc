#include "onnx/planner.h"

#include <fmt/format.h>
#include <taut/graph.h>
#include <taut/operator.h>
#include <taut/ops.h>

#include <algorithm>

#include "autoschedule/model_kernel.h"
#include "graph/cut.h"
#include "graph/naming.h"
#include "onnx/model.h"
#include "runtime/limits.h"
#include "te/expr/node.h"

namespace taut::detail {
namespace {

std::vector<Tensor> tensors_in(const OnnxValues& values) {
  std::vector<Tensor> all;
  for (const OnnxValue& value : values) std::ranges::copy(value.tensors(), std::back_inserter(all));
  return all;
}

std::vector<Tensor> carriers_for(const KernelNeeds& needs) {
  std::unordered_set<Expr> extents;
  for (const Tensor& input : needs.placeholders) extents.insert(input.shape().begin(), input.shape().end());
  std::vector<Tensor> carriers;
  for (const Expr& size : needs.sizes) {
    if (!extents.contains(size)) carriers.push_back(placeholder({size, 0}, DType::u8, "size", Location()));
  }
  return carriers;
}

// If that output is a concat that starts with the input.
std::optional<Append> append_in(const Part& part, const Tensor& input, size_t output) {
  Operation operation = operation_of(part.outputs[output]);
  while (operation.name == "identity") operation = operation_of(operation.inputs[0]);
  if (operation.name != "concat" || !operation.inputs[0].same_as(input)) return {};
  const auto position = std::ranges::find_if(part.inputs, [&](const Tensor& other) { return other.same_as(input); });
  return Append{static_cast<size_t>(position - part.inputs.begin()), output,
                std::get<int64_t>(operation.attributes.at("axis"))};
}

}  // namespace

std::vector<Tensor> as_kernel_outputs(const std::vector<Tensor>& tensors, const std::vector<std::string>& names) {
  // The passes get no line of ours, so each check that they add names the node that it is for.
  std::vector<Tensor> outputs = define_named(
      {.results = names}, [&] { return graph::narrow_indices(graph::simplify_indices(tensors), Location()); });
  std::unordered_set<Tensor> taken;
  for (size_t k = 0; k < outputs.size(); ++k) {
    const std::string made_by = operation_of(outputs[k]).name;
    const bool is_stage = made_by != "placeholder" && made_by != "constant";
    if (is_stage && taken.insert(outputs[k]).second && outputs[k].name() == names[k]) continue;
    outputs[k] = op::identity(outputs[k], names[k], Location::named(label_of("output", names[k])));
  }
  return outputs;
}

Planner::Planner(OnnxValues inputs, RunState* run, Assumes assumes, PartOptions options)
    : plan_{std::move(inputs), assumes}, run_(run), options_(options) {
  for (const Tensor& input : tensors_in(plan_.inputs)) {
    stored_.emplace(input, input);
    inputs_.insert(input);
  }
}

void Planner::catch_up() try {
  for (; run_ && done_ < plan_.steps.size(); ++done_) run_step(plan_.steps[done_], *run_);
} catch (const Error& error) {
  throw FailedRun(error);
}

void Planner::add_part_for_new(std::vector<Tensor> tensors) {
  std::unordered_set<Tensor> seen;
  std::erase_if(tensors, [&](const Tensor& tensor) { return stored_.contains(tensor) || !seen.insert(tensor).second; });
  if (tensors.empty()) return;
  std::vector<std::string> names;
  for (const Tensor& tensor : tensors) names.push_back(tensor.name());
  add_part(tensors, names);
}

// `tensors` are those that the part's outputs stand for.
void Planner::compile(Part& part, const std::vector<Tensor>& tensors) const {
  BuildOptions options{
      .threads = options_.threads, .profiled = options_.profiled, .cached = true, .device = options_.device};
  part.device = options_.device;
  for (size_t k = 0; k < tensors.size() && part.device != Device::cuda; ++k) {
    const auto input = continued_.find(tensors[k]);
    const std::optional<Append> append = input == continued_.end() ? std::nullopt : append_in(part, input->second, k);
    if (!append) continue;
    part.appends.push_back(*append);
    options.in_place.push_back({input->second, part.outputs[k]});
  }
  std::vector<Tensor> inputs = part.inputs;
  inputs.insert(inputs.end(), part.carriers.begin(), part.carriers.end());
  part.kernel = build_model_kernel(inputs, part.outputs, {options, options_.winograd, !options_.has_state});
}

void Planner::add_part(const std::vector<Tensor>& tensors, const std::vector<std::string>& names) {
  Part part;
  part.outputs = as_kernel_outputs(reading_stored(tensors, stored_), names);
  const KernelNeeds needs = needs_of(part.outputs);
  part.inputs = needs.placeholders;
  part.carriers = carriers_for(needs);
  for (const Tensor& tensor : tensors) {
    const Tensor& stored =
        part.stored.emplace_back(placeholder(tensor.shape(), tensor.dtype(), tensor.name(), Location()));
    stored_.insert({{tensor, stored}, {stored, stored}});
  }
  if (run_) compile(part, tensors);
  plan_.steps.emplace_back(std::move(part));
}

OnnxValues Planner::store(const OnnxValues& values, const std::vector<Tensor>& live) {
  std::vector<Tensor> wanted = tensors_in(values);
  if (!std::ranges::all_of(wanted, [&](const Tensor& tensor) { return stored_.contains(tensor); })) {
    for (const Tensor& tensor : live) {
      if (stored_.contains(tensor) || from_constants_.contains(tensor)) continue;
      if (needs_of({tensor}).placeholders.empty()) {
        from_constants_.insert(tensor);
      } else {
        wanted.push_back(tensor);
      }
    }
    add_part_for_new(std::move(wanted));
  }
  catch_up();
  return placeholders_for(values);
}

OnnxValues Planner::placeholders_for(OnnxValues values) const {
  for (OnnxValue& value : values) {
    if (value.tensor.defined()) value.tensor = stored_.at(value.tensor);
    if (value.sequence) std::ranges::for_each(*value.sequence, [&](Tensor& tensor) { tensor = stored_.at(tensor); });
  }
  return values;
}

std::vector<Expr> Planner::read(const std::vector<DataElement>& elements, const std::vector<Tensor>& live) {
  OnnxValues sources;
  for (const auto& [tensor, position] : elements) {
    if (!run_ && !is_integer(tensor.dtype())) return {};
    const bool is_half = is_float(tensor.dtype()) && byte_size(tensor.dtype()) == 2;  // No number of C++ holds it.
    sources.emplace_back(is_half ? op::cast(tensor, DType::f32) : tensor);
  }
  sources = store(sources, live);

  std::vector<Expr> values;
  for (size_t k = 0; k < elements.size(); ++k) {
    const DataElement element{sources[k].tensor, elements[k].position};
    const Expr now = run_ ? run_->element(element) : cast(element.tensor.dtype(), 0);
    const int64_t count = is_integer(now.dtype()) ? now.as_int().value_or(-1) : -1;
    const bool is_assumed =
        assumes() == Assumes::all || (assumes() == Assumes::inputs && inputs_.contains(element.tensor));
    Expr value = now;
    if (is_assumed || count < 0 || count > max_size_var) {
      plan_.steps.emplace_back(PlanGuard{[=](const RunState& run) { return run.element(element).same_as(now); }});
    } else {
      value = size_var(fmt::format("{}.{}", element.tensor.name(), element.position));
      plan_.steps.emplace_back(SizeFromData{value, element});
      sizes_from_data_.insert(value.shared().get());
    }
    values.push_back(cast(elements[k].tensor.dtype(), value));
  }
  catch_up();
  return values;
}

std::optional<int64_t> Planner::fix(const Expr& e) {
  if (!run_) return {};
  if (!fixed_.contains(e)) {
    const int64_t now = fixed_[e] = number_at_sizes(e, run_->sizes);
    plan_.steps.emplace_back(PlanGuard{[=](const RunState& run) { return number_at_sizes(e, run.sizes) == now; }});
    ++done_;
  }
  return fixed_.at(e);
}

Expr Planner::as_one_size(const Expr& e) {
  const auto is_from_data = [&](const Node* variable) { return sizes_from_data_.contains(variable); };
  const auto can_be_a_size = [e](const RunState& run) {
    const int64_t value = number_at_sizes(e, run.sizes);
    return value >= 0 && value <= max_size_var;
  };
  if (is_size(e) || std::ranges::none_of(e->variables, is_from_data) || !can_be_a_size(*run_)) return e;
  const Expr size = size_var("count");
  sizes_from_data_.insert(size.shared().get());
  plan_.steps.emplace_back(HostStep{[=](RunState& run) {
    run.sizes.emplace_back(size, number_at_sizes(e, run.sizes));
    return can_be_a_size(run);
  }});
  catch_up();
  return size;
}

void Planner::add_done(HostStep step, const OnnxValues& results, const std::vector<Data>& data) {
  run_->bind(results, data);
  plan_.steps.emplace_back(std::move(step));
  ++done_;
  for (const Tensor& result : tensors_in(results)) stored_.emplace(result, result);
}

bool Planner::is_exact() const { return assumes() == Assumes::all || (run_->sizes.empty() && !is_speculative_); }

ModelPlan Planner::finish_as(const std::vector<Tensor>& outputs, const std::vector<std::string>& names) {
  add_part(outputs, names);
  plan_.outputs = std::get<Part>(plan_.steps.back()).stored;
  return std::move(plan_);
}

ModelPlan Planner::finish(const OnnxValues& outputs, const std::vector<StatePair>& state) {
  for (const auto& [input, output] : state) continued_.emplace(outputs[output].tensor, plan_.inputs[input].tensor);
  add_part_for_new(tensors_in(outputs));
  plan_.outputs = placeholders_for(outputs);
  plan_.is_exact = is_exact();
  return std::move(plan_);
}

}  // namespace taut::detail
