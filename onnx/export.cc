// A model's plan as a chain of exported kernels. Each takes all the model's inputs and all the sizes that are known by
// then, so none lacks a size, and the first checks the caller's inputs.
#include "codegen/cpu/export.h"

#include <fmt/format.h>
#include <taut/auto_schedule.h>
#include <taut/graph.h>
#include <taut/ops.h>

#include <algorithm>

#include "onnx/import.h"

namespace taut::detail {
namespace {

class ChainOfPlan {
 public:
  ChainOfPlan(const ModelPlan& plan, const importer::ModelExportOptions& options) : options_(options) {
    for (const OnnxValue& input : plan.inputs) slot_of(inputs_.emplace_back(input.tensor));
    for (const OnnxValue& output : plan.outputs) slot_of(output.tensor);
    callers_slots_ = std::ssize(slots_);
    for (const PlanStep& step : plan.steps) {
      if (const auto* part = std::get_if<Part>(&step)) {
        add(part->inputs, graph::optimize(part->outputs, {options.cpu, options.winograd, options.device}, Location()),
            part->stored);
      } else {
        add_size(std::get<SizeFromData>(step));
      }
    }
  }

  std::vector<ChainedKernel> kernels;

 private:
  int64_t slot_of(const Tensor& placeholder) {
    return slots_.try_emplace(placeholder, std::ssize(slots_)).first->second;
  }

  void add_size(const SizeFromData& read) {
    const auto& [source, position] = read.element;
    const Tensor flat = op::reshape(source, {-1}, Location());
    const auto value = [&, at = position] { return cast(DType::i64, flat(at)); };
    const Tensor size = compute({}, value, fmt::format("{}.{}", source.name(), position), Location());
    const Tensor carrier = placeholder({read.size, 0}, DType::u8, "size", Location());
    add({source}, {size}, {carrier});
    kernels.back().link.gives_size = true;
    inputs_.push_back(carrier);
  }

  void add(const std::vector<Tensor>& needed, const std::vector<Tensor>& outputs, const std::vector<Tensor>& stored) {
    ChainedKernel kernel{.schedule = Schedule(outputs), .arguments = {}, .strided = {}};
    auto_schedule(kernel.schedule, {.cpu = options_.cpu, .device = options_.device, .tuned = true}, Location());
    const auto take = [&](const Tensor& argument, const Tensor& placeholder) {
      kernel.arguments.push_back(argument);
      kernel.link.slots.push_back(slot_of(placeholder));
      if (options_.strided && slot_of(placeholder) < callers_slots_) kernel.strided.push_back(argument);
    };
    for (const Tensor& input : inputs_) take(input, input);
    for (const Tensor& input : needed) {
      if (std::ranges::count(kernel.link.slots, slot_of(input)) == 0) take(input, input);
    }
    for (size_t k = 0; k < outputs.size(); ++k) take(outputs[k], stored[k]);
    kernels.push_back(std::move(kernel));
  }

  const importer::ModelExportOptions& options_;
  std::unordered_map<Tensor, int64_t> slots_;
  int64_t callers_slots_ = 0;
  std::vector<Tensor> inputs_;  // The model's, and then the carriers of sizes.
};

}  // namespace
}  // namespace taut::detail

void taut::importer::export_model(const Model& model, const std::string& path, const ModelExportOptions& options,
                                  Location where) {
  const detail::ChainOfPlan chain(detail::to_plan(model, options.importing), options);
  detail::export_chain(
      chain.kernels, path,
      {.name = options.name, .build = {.cpu = options.cpu, .device = options.device, .gpu = options.gpu}}, where);
}
