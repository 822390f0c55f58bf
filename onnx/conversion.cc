// Each node becomes tensors by its converter, or by the body of the function that it calls:
//
//   y = Softmax(x)    becomes the stages    y.max, y.exp, y.sum, y    all at the place    Softmax node "y" (opset 17)
#include "onnx/conversion.h"

#include <fmt/format.h>

#include <algorithm>

#include "graph/naming.h"
#include "onnx/node.h"
#include "onnx/shapes.h"
#include "runtime/interruption.h"
#include "te/ops/open_sizes.h"

namespace taut::detail {
namespace {

// Functions that call others twice, and loops that are written out, let a small file stand for any number of nodes.
constexpr int64_t most_nested_nodes = 100'000;
constexpr size_t most_named_nodes = 4;

// For each node, the names that nothing reads after it.
std::vector<std::vector<std::string>> last_uses_in(const OnnxGraph& graph) {
  std::unordered_set<std::string> used_later;
  for (const OnnxDeclaration& output : graph.outputs) used_later.insert(output.name);
  std::vector<std::vector<std::string>> last_uses(graph.nodes.size());
  for (size_t n = graph.nodes.size(); n-- > 0;) {
    for (const std::string& name : graph.nodes[n].reads()) {
      if (used_later.insert(name).second) last_uses[n].push_back(name);
    }
  }
  return last_uses;
}

}  // namespace

Tensor first_random_stream(uint64_t seed) { return op::full({}, seed, DType::u64, Location()); }

Expr mixed_stream(const Expr& stream, const Expr& number) {
  constexpr uint64_t odd_and_patternless = 0x9e3779b97f4a7c15;
  const Expr product = (stream + cast(DType::u64, number) + 1) * odd_and_patternless;
  return product ^ (product >> 32);
}

std::vector<Tensor> Conversion::live() const {
  std::vector<Tensor> all;
  for (const Scope* scope : scopes_) {
    for (const auto& [name, value] : *scope) std::ranges::copy(value.tensors(), std::back_inserter(all));
  }
  return all;
}

OnnxValues Conversion::convert_model(Scope inputs, std::vector<OnnxFault> faults) {
  const OnnxModel& model = catalog->model();
  const OnnxValues results = convert_nodes(model, std::move(inputs), &faults);
  if (!faults.empty()) refuse_faults(model.path, faults);
  check_declared_outputs(model, results, [&](const std::string& text) { catalog->notice(text); });
  return results;
}

OnnxValues Conversion::convert_graph(const OnnxGraph& graph, const OnnxValues& inputs, Scope scope) {
  if (std::ssize(scopes_) > deepest_graph) {
    throw Error(fmt::format("graphs and functions nest over {} deep", deepest_graph));
  }
  nested_nodes_ += 1 + std::ssize(graph.nodes);
  if (nested_nodes_ > most_nested_nodes) {
    throw Error(fmt::format("the model's functions and loops stand for over {} nodes", most_nested_nodes));
  }
  if (inputs.size() > graph.inputs.size()) {
    throw Error(fmt::format("its graph takes {} inputs, but is given {}", graph.inputs.size(), inputs.size()));
  }
  for (size_t k = 0; k < graph.inputs.size(); ++k) {
    const std::string& name = graph.inputs[k].name;
    if (name.empty() || (k >= inputs.size() && graph.initializers.contains(name))) continue;
    scope[name] = k < inputs.size() ? inputs[k] : OnnxValue();
  }
  return convert_nodes(graph, std::move(scope), nullptr);
}

OnnxValues Conversion::convert_nodes(const OnnxGraph& graph, Scope scope, std::vector<OnnxFault>* faults) {
  scope.insert(graph.initializers.begin(), graph.initializers.end());
  scopes_.push_back(&scope);
  const auto leave = [](Conversion* conversion) { conversion->scopes_.pop_back(); };
  const std::unique_ptr<Conversion, decltype(leave)> in_scope(this);

  const std::vector<std::vector<std::string>> last_uses = last_uses_in(graph);
  for (size_t n = 0; n < graph.nodes.size(); ++n) {
    const OnnxNode& node = graph.nodes[n];
    // A node that has failed defines nothing, and those that need it are passed over.
    const auto is_defined = [&](const std::string& name) { return scope.contains(name); };
    if (faults && (!std::ranges::all_of(node.reads(), is_defined) || !catalog->is_usable(node))) continue;
    try {
      convert_node(node, scope);
    } catch (const Error& error) {
      // Of the nodes that lead to a fault in a deep graph, the outermost few say enough.
      const OnnxFault fault = fault_in(faults || scopes_.size() <= most_named_nodes ? node.label : "", error);
      if (faults) faults->push_back(fault);
      if (!faults && fault.is_unsupported) throw UnsupportedOnnx(fault.text);
      if (!faults) throw Error(fault.text);
    }
    for (const std::string& name : last_uses[n]) scope.erase(name);
  }
  OnnxValues results;
  for (const OnnxDeclaration& output : graph.outputs) results.push_back(scope[output.name]);
  return results;
}

void Conversion::convert_node(const OnnxNode& node, Scope& scope) {
  stop_if_interrupted();
  OnnxValues inputs;
  for (const std::string& name : node.inputs) inputs.push_back(name.empty() ? OnnxValue() : scope.at(name));
  const OnnxFunction* function = catalog->function_for(node);
  const Naming naming{
      .results = node.outputs, .names_stages = !function && node.graphs.empty(), .place = Location::named(node.label)};
  OnnxValues results;
  define_named(naming, [&] {
    results =
        function ? call(*function, node, inputs, scope) : apply(*catalog->operator_for(node), node, inputs, scope);
    std::vector<Tensor> tensors;
    for (const OnnxValue& result : results) tensors.push_back(result.tensor);
    return tensors;
  });
  for (size_t k = 0; k < node.outputs.size(); ++k) {
    if (node.outputs[k].empty()) continue;
    if (k >= results.size() || (results[k].is_nothing() && !results[k].is_empty_optional)) {
      throw UnsupportedOnnx(fmt::format("its output {} is not supported", k));
    }
    scope[node.outputs[k]] = results[k];
  }
}

OnnxValues Conversion::call(const OnnxFunction& function, const OnnxNode& node, const OnnxValues& inputs,
                            const Scope& scope) {
  const Tensor outer = scope.at(random_stream_name).tensor;
  const Tensor stream = compute({}, [&] { return mixed_stream(outer(), identity_of(node)); }, "stream");
  return convert_graph(function.called_by(node), inputs, {{random_stream_name, stream}});
}

OnnxValues Conversion::apply(const importer::Operator& known_operator, const OnnxNode& node, const OnnxValues& inputs,
                             const Scope& scope) {
  const OpenSizes open_sizes([&](const Expr& condition) -> std::optional<bool> {
    const std::optional<int64_t> value = planner ? planner->fix(condition) : std::nullopt;
    return value ? std::optional(*value != 0) : std::nullopt;
  });
  const auto context = std::make_shared<OnnxNodeContext>(OnnxNodeContext{node, inputs, scope, *this});
  const OnnxValues results = known_operator.convert(importer::Node(context));
  // An input that the converter did not look at would be dropped in silence.
  for (size_t k = 0; k < inputs.size(); ++k) {
    if (!inputs[k].is_nothing() && !context->is_read[k]) {
      throw UnsupportedOnnx(fmt::format("its input {} is not supported", k));
    }
  }
  return results;
}

}  // namespace taut::detail
