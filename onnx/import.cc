// From a model to a graph of tensors.
#include <fmt/format.h>
#include <taut/graph.h>
#include <taut/ops.h>

#include <algorithm>
#include <ranges>
#include <unordered_map>
#include <unordered_set>

#include "graph/naming.h"
#include "onnx/cause.h"
#include "onnx/model.h"
#include "onnx/node.h"
#include "onnx/operators.h"
#include "runtime/refuse.h"
#include "te/expr/print.h"

namespace taut {

using namespace detail;

namespace importer {
namespace {

constexpr int64_t newest_opset = 21;

std::string shape_text(const std::vector<OnnxDimension>& shape) {
  std::vector<std::string> parts;
  for (const auto& [extent, name] : shape) {
    parts.push_back(extent ? std::to_string(*extent) : name.empty() ? "?" : name);
  }
  return fmt::format("({})", fmt::join(parts, ", "));
}

bool may_be(const std::vector<OnnxDimension>& declared, const std::vector<Expr>& shape) {
  return std::ranges::equal(declared, shape, [](const OnnxDimension& dimension, const Expr& extent) {
    return !dimension.extent || !extent.as_int() || dimension.extent == extent.as_int();
  });
}

class Importer {
 public:
  Importer(const OnnxModel& model, const ImportOptions& options) : model_(model), options_(options) {
    tensors_.insert(model.initializers.begin(), model.initializers.end());
  }

  Graph run() {
    bind_sizes();
    const std::unordered_set<std::string> deciding = names_that_decide_shapes();
    for (const OnnxValue& input : model_.inputs) define_input(input, deciding.contains(input.name));
    for (const OnnxNode& node : model_.nodes) convert(node);
    if (!faults_.empty()) {
      fail(fmt::format("cannot be imported:\n  {}", fmt::join(faults_, "\n  ")),
           lacks_support_ ? "add a Converter to ImportOptions::operators; see \"Adding an operator\" in docs/models.md"
                          : "");
    }
    define_outputs();
    return graph_;
  }

 private:
  [[noreturn]] void fail(const std::string& cause, const std::string& hint = {}) const {
    refuse_model(model_.path, cause, hint);
  }

  const Converter* converter_for(const OnnxNode& node) const {
    for (const auto* table : {&options_.operators, &standard_operators()}) {
      if (const auto found = table->find(node.op); found != table->end()) return &found->second;
    }
    return nullptr;
  }

  void bind_sizes() {
    std::vector<std::string> inputs;
    for (const OnnxValue& input : model_.inputs) {
      inputs.push_back(input.name);
      for (const auto& [extent, name] : input.shape.value_or(std::vector<OnnxDimension>())) {
        if (!name.empty() && !graph_.sizes.contains(name)) graph_.sizes[name] = size_var(name);
      }
    }
    for (const auto& [name, value] : options_.sizes) {
      if (!graph_.sizes.contains(name)) {
        fail(fmt::format("no input has a dimension named \"{}\"", name),
             fmt::format("the named dimensions are: {}", fmt::join(std::views::keys(graph_.sizes), ", ")));
      }
      if (value < 0) fail(fmt::format("the size {} is given as {}", name, value), "sizes start at 0");
      graph_.sizes[name] = value;
    }
    for (const auto& [name, sample] : options_.samples) {
      const auto input = std::ranges::find(model_.inputs, name, &OnnxValue::name);
      if (input == model_.inputs.end()) {
        fail(fmt::format("there is no input \"{}\"", name), fmt::format("the inputs are: {}", fmt::join(inputs, ", ")));
      }
      bind_sizes(*input, sample);
    }
  }

  void bind_sizes(const OnnxValue& input, const Array& sample) {
    const std::string given = fmt::format("{} ({})", sample.dtype(), fmt::join(sample.shape(), ", "));
    if (sample.dtype() != input.type || (input.shape && !may_be(*input.shape, Shape(sample.shape()).extents))) {
      fail(fmt::format("the input \"{}\" takes {} {}, but is given {}", input.name, *input.type,
                       input.shape ? shape_text(*input.shape) : "of any shape", given));
    }
    for (size_t d = 0; input.shape && d < input.shape->size(); ++d) {
      const std::string& name = (*input.shape)[d].name;
      if (name.empty()) continue;
      const int64_t extent = sample.shape()[d];
      if (const int64_t earlier = graph_.sizes[name].as_int().value_or(extent); earlier != extent) {
        fail(fmt::format("the input \"{}\" of shape {} is given {}, but {} is {} elsewhere", input.name,
                         shape_text(*input.shape), given, name, earlier),
             "give inputs whose sizes agree");
      }
      graph_.sizes[name] = extent;
    }
  }

  std::unordered_set<std::string> names_that_decide_shapes() const {
    std::unordered_set<std::string> names;
    for (const OnnxNode& node : std::views::reverse(model_.nodes)) {
      const auto decides = [&](const std::string& name) { return !name.empty() && names.contains(name); };
      if (node.op != "Shape" && node.op != "Size" && std::ranges::any_of(node.outputs, decides)) {
        names.insert(node.inputs.begin(), node.inputs.end());
      }
      const Converter* converter = converter_for(node);
      for (const size_t k : converter ? converter->shape_inputs : std::vector<int>()) {
        if (k < node.inputs.size()) names.insert(node.inputs[k]);
      }
    }
    return names;
  }

  std::vector<Expr> declared_shape(const OnnxValue& input) const {
    std::vector<Expr> shape;
    for (const auto& [extent, name] : *input.shape) {
      shape.push_back(extent          ? Expr(*extent)
                      : !name.empty() ? graph_.sizes.at(name)
                                      : size_var(fmt::format("{}.{}", input.name, shape.size())));
    }
    return shape;
  }

  void define_input(const OnnxValue& input, bool decides_a_shape) try {
    const auto sample = options_.samples.find(input.name);
    const bool has_sample = sample != options_.samples.end();
    if (!has_sample && tensors_.contains(input.name)) return;
    if (!has_sample && (decides_a_shape || !input.shape)) {
      throw Error(fmt::format("{}, so a sample of it must be given, by --input or ImportOptions::samples",
                              decides_a_shape ? "its values decide a shape" : "it has no declared shape"));
    }
    if (decides_a_shape) {
      tensors_[input.name] = constant(sample->second, input.name);
      return;
    }
    const Shape shape = has_sample ? Shape(sample->second.shape()) : declared_shape(input);
    graph_.inputs.push_back(tensors_[input.name] = placeholder(shape, *input.type, input.name));
  } catch (const Error& error) {
    faults_.push_back(fmt::format("the input \"{}\": {}", input.name, cause_of(error)));
  }

  // What can be said against a node without its inputs.
  std::vector<std::string> objections_to(const OnnxNode& node, const Converter* converter) const {
    if (!converter || !converter->convert) return {"the operator is not supported"};
    if (node.is_standard && !options_.operators.contains(node.op) && (node.opset < 1 || node.opset > newest_opset)) {
      return {fmt::format("the newest opset that is supported is {}", newest_opset)};
    }
    std::vector<std::string> objections;
    for (const auto& [name, reason] : node.unreadable) {
      objections.push_back(fmt::format("the attribute \"{}\": {}", name, reason));
    }
    for (const auto& [name, value] : node.attributes) {
      if (std::ranges::count(converter->attributes, name) > 0) continue;
      objections.push_back(fmt::format("the attribute \"{}\" is not supported", name));
    }
    return objections;
  }

  // A node that fails defines nothing, and the nodes that need it are passed over.
  void convert(const OnnxNode& node) try {
    const Converter* converter = converter_for(node);
    if (const std::vector<std::string> objections = objections_to(node, converter); !objections.empty()) {
      throw Error(fmt::to_string(fmt::join(objections, "; ")));
    }
    std::vector<Tensor> inputs;
    for (const std::string& name : node.inputs) {
      if (!name.empty() && !tensors_.contains(name)) return;
      inputs.push_back(name.empty() ? Tensor() : tensors_.at(name));
    }
    const auto step = std::make_shared<OnnxStep>(OnnxStep{node, std::move(inputs), known_});
    const Tensor older = placeholder({}, DType::f32);
    const std::vector<Tensor> results = converter->convert(Node(step));
    for (size_t k = 0; k < node.inputs.size(); ++k) {
      if (!node.inputs[k].empty() && !step->is_read[k]) throw Error(fmt::format("its input {} is not supported", k));
    }
    for (size_t k = 0; k < node.outputs.size(); ++k) {
      if (node.outputs[k].empty()) continue;
      if (k >= results.size() || !results[k].defined()) throw Error(fmt::format("its output {} is not supported", k));
      if (k == 0) name_new_stages(results[k], node.outputs[k], older);
      rename_if_new(results[k], node.outputs[k], older);
      tensors_[node.outputs[k]] = results[k];
    }
  } catch (const Error& error) {
    const std::string cause = cause_of(error);
    lacks_support_ = lacks_support_ || cause.find("supported") != std::string::npos;
    faults_.push_back(fmt::format("{}: {}", node.label, cause));
  }

  void check_output(const OnnxValue& output, const Tensor& tensor) const {
    // Exporters often leave stale extents on the outputs of a model whose inputs they have made dynamic.
    const bool is_static = std::ranges::all_of(model_.inputs, [](const OnnxValue& input) {
      return input.shape &&
             std::ranges::all_of(*input.shape, [](const OnnxDimension& d) { return d.extent.has_value(); });
    });
    const bool has_shape = !output.shape || !is_static || may_be(*output.shape, tensor.shape());
    if (has_shape && output.type.value_or(tensor.dtype()) == tensor.dtype()) return;
    fail(fmt::format("the output \"{}\" is declared as {} {}, but the nodes make it {} ({})", output.name,
                     output.type.value_or(tensor.dtype()), output.shape ? shape_text(*output.shape) : "of any shape",
                     tensor.dtype(), fmt::join(tensor.shape(), ", ")));
  }

  void define_outputs() {
    std::vector<Tensor> results;
    for (const OnnxValue& output : model_.outputs) check_output(output, results.emplace_back(tensors_.at(output.name)));
    const Tensor older = placeholder({}, DType::f32);
    try {
      results = graph::narrow_indices(graph::simplify_indices(results));
    } catch (const Error& error) {
      fail(cause_of(error));
    }
    std::unordered_set<Tensor> taken;
    for (size_t k = 0; k < results.size(); ++k) {
      const Tensor& result = results[k];
      const std::string& name = model_.outputs[k].name;
      const std::string made_by = operation_of(result).name;
      const bool is_available = made_by != "placeholder" && made_by != "constant" && taken.insert(result).second;
      if (is_available) rename_if_new(result, name, older);
      graph_.outputs.push_back(is_available && result.name() == name ? result : op::identity(result, name));
    }
  }

  const OnnxModel& model_;
  const ImportOptions& options_;
  Graph graph_;
  std::unordered_map<std::string, Tensor> tensors_;
  KnownElements known_;
  std::vector<std::string> faults_;
  bool lacks_support_ = false;
};

}  // namespace

std::vector<Tensor> Graph::arguments() const {
  std::vector<Tensor> all = inputs;
  all.insert(all.end(), outputs.begin(), outputs.end());
  return all;
}

std::vector<Array> Graph::with_outputs(const std::vector<Array>& arrays, Location where) const {
  if (arrays.size() != inputs.size()) {
    refuse(where,
           {.cause = fmt::format("the graph has {} inputs, but is given {} arrays", inputs.size(), arrays.size()),
            .hint = "give one for each of Graph::inputs, in that order"});
  }
  std::vector<std::pair<Expr, int64_t>> values;
  for (size_t k = 0; k < inputs.size(); ++k) {
    if (arrays[k].shape().size() != inputs[k].shape().size()) {
      refuse(where, {fmt::format("the input \"{}\" has the shape ({}), but is given ({})", inputs[k].name(),
                                 fmt::join(inputs[k].shape(), ", "), fmt::join(arrays[k].shape(), ", "))});
    }
    for (int d = 0; d < inputs[k].rank(); ++d) values.emplace_back(inputs[k].shape()[d], arrays[k].shape()[d]);
  }
  std::vector<Array> all = arrays;
  for (const Tensor& output : outputs) all.emplace_back(shape_at(output, values), output.dtype(), where);
  return all;
}

Graph to_graph(const Model& model, const ImportOptions& options) { return Importer(*model.shared(), options).run(); }

}  // namespace importer
}  // namespace taut
