// From a model to a graph of tensors: the inputs, then each node by its Converter, and then the outputs.
//
//   y = Softmax(x)    becomes the stages    y.max, y.exp, y.sum, y    all at the place    Softmax node "y" (opset 17)
//
// A node that fails does not stop the others, so that one Error lists all that the user must mend.
#include <fmt/format.h>
#include <taut/graph.h>
#include <taut/ops.h>

#include <algorithm>
#include <ranges>
#include <unordered_map>
#include <unordered_set>

#include "graph/naming.h"
#include "onnx/model.h"
#include "onnx/node.h"
#include "onnx/operators.h"
#include "onnx/shapes.h"
#include "runtime/float_settings.h"

namespace taut::importer {

using namespace detail;

namespace {

constexpr int64_t newest_opset = 29;

class Importer {
 public:
  Importer(const OnnxModel& model, const ImportOptions& options) : model_(model), options_(options) {
    tensors_.insert(model.initializers.begin(), model.initializers.end());
    for (const auto& [name, own] : options.operators) built_in_[name] = {own.convert, own.attributes, own.shape_inputs};
  }

  Graph run() {
    graph_.sizes = bind_named_sizes(model_, options_);
    const std::unordered_set<std::string> deciding = names_that_decide_shapes();
    for (const OnnxDeclaration& input : model_.inputs) define_input(input, deciding.contains(input.name));
    for (const OnnxNode& node : model_.nodes) convert(node);
    if (!faults_.empty()) refuse_faults();
    define_outputs();
    return graph_;
  }

 private:
  const Operator* converter_for(const OnnxNode& node) const {
    const auto found = built_in_.find(node.op);
    return found == built_in_.end() ? nullptr : &found->second;
  }

  // The values whose elements must be known at import, such as the second input of a Reshape, and all that they are
  // computed from. Shape and Size end that trail, since they need only their input's shape.
  std::unordered_set<std::string> names_that_decide_shapes() const {
    std::unordered_set<std::string> names;
    const auto decides = [&](const std::string& name) { return !name.empty() && names.contains(name); };
    for (const OnnxNode& node : std::views::reverse(model_.nodes)) {
      if (node.op != "Shape" && node.op != "Size" && std::ranges::any_of(node.outputs, decides)) {
        names.insert(node.inputs.begin(), node.inputs.end());
      }
      const Operator* converter = converter_for(node);
      for (const size_t k : converter ? converter->shape_inputs : std::vector<int>()) {
        if (k < node.inputs.size()) names.insert(node.inputs[k]);
      }
    }
    return names;
  }

  void define_input(const OnnxDeclaration& input, bool decides_a_shape) try {
    const auto sample = options_.samples.find(input.name);
    const bool has_sample = sample != options_.samples.end();
    if (!has_sample && tensors_.contains(input.name)) return;  // Its initializer stands in.
    if (!has_sample && (decides_a_shape || !input.shape)) {
      throw Error(fmt::format("{}, so a sample of it must be given, by --input or ImportOptions::samples",
                              decides_a_shape ? "its values decide a shape" : "it has no declared shape"));
    }
    const Location place = Location::named(label_of("input", input.name));
    if (decides_a_shape) {
      tensors_[input.name] = constant(sample->second, input.name, place);
      return;
    }
    const Shape shape = has_sample ? Shape(sample->second.shape()) : declared_shape(input, graph_.sizes);
    tensors_[input.name] = graph_.inputs.emplace_back(placeholder(shape, *input.type, input.name, place));
  } catch (const Error& error) {
    faults_.push_back(fault_in(label_of("input", input.name), error));
  }

  // What can be said against a node without its inputs.
  std::vector<OnnxFault> objections_to(const OnnxNode& node, const Operator* converter) const {
    const auto unsupported = [](std::string text) { return OnnxFault{std::move(text), true}; };
    if (!converter || !converter->convert) return {unsupported("the operator is not supported")};
    if (node.is_standard && !options_.operators.contains(node.op) && (node.opset < 1 || node.opset > newest_opset)) {
      return {unsupported(fmt::format("the newest opset that is supported is {}", newest_opset))};
    }
    std::vector<OnnxFault> objections = node.unreadable_attributes;
    for (const auto& [name, value] : node.attributes) {
      if (std::ranges::count(converter->attributes, name) > 0) continue;
      objections.push_back(unsupported(label_of("attribute", name) + " is not supported"));
    }
    return objections;
  }

  // A node that fails defines nothing, and the nodes that need it are passed over.
  void convert(const OnnxNode& node) try {
    const Operator* converter = converter_for(node);
    if (const std::vector<OnnxFault> objections = objections_to(node, converter); !objections.empty()) {
      faults_.push_back({fmt::format("{}: {}", node.label, joined(objections, "; ")), any_is_unsupported(objections)});
      return;
    }
    Values inputs;
    for (const std::string& name : node.inputs) {
      if (!name.empty() && !tensors_.contains(name)) return;
      inputs.push_back(name.empty() ? Value() : tensors_.at(name));
    }
    const auto context = std::make_shared<OnnxNodeContext>(OnnxNodeContext{node, std::move(inputs), known_});
    const Naming naming{.results = node.outputs, .names_stages = true, .place = Location::named(node.label)};
    Values results;
    define_named(naming, [&] {
      results = converter->convert(Node(context));
      std::vector<Tensor> tensors;
      for (const Value& result : results) tensors.push_back(result.tensor);
      return tensors;
    });

    // An input that the converter did not look at would be dropped in silence.
    for (size_t k = 0; k < node.inputs.size(); ++k) {
      if (node.inputs[k].empty() || context->is_read[k]) continue;
      throw UnsupportedOnnx(fmt::format("its input {} is not supported", k));
    }
    for (size_t k = 0; k < node.outputs.size(); ++k) {
      if (node.outputs[k].empty()) continue;
      if (k >= results.size() || results[k].is_nothing()) {
        throw UnsupportedOnnx(fmt::format("its output {} is not supported", k));
      }
      tensors_[node.outputs[k]] = results[k];
    }
  } catch (const Error& error) {
    faults_.push_back(fault_in(node.label, error));
  }

  static std::string joined(const std::vector<OnnxFault>& faults, std::string_view separator) {
    std::vector<std::string> texts;
    for (const OnnxFault& fault : faults) texts.push_back(fault.text);
    return fmt::to_string(fmt::join(texts, separator));
  }

  static bool any_is_unsupported(const std::vector<OnnxFault>& faults) {
    return std::ranges::any_of(faults, &OnnxFault::is_unsupported);
  }

  [[noreturn]] void refuse_faults() const {
    constexpr auto hint = "add a Converter to ImportOptions::operators; see \"Adding an operator\" in docs/models.md";
    refuse_model(model_.path,
                 {"cannot be imported:", joined(faults_, "\n  "), any_is_unsupported(faults_) ? hint : ""});
  }

  // The passes get no line of ours, so each check that they add names the node that it is for.
  std::vector<Tensor> with_index_passes(const std::vector<Tensor>& results) const try {
    Naming naming;
    for (const OnnxDeclaration& output : model_.outputs) naming.results.push_back(output.name);
    return define_named(naming, [&] { return graph::narrow_indices(graph::simplify_indices(results), Location()); });
  } catch (const Error& error) {
    refuse_model(model_.path, {fault_in("", error).text});
  }

  void define_outputs() {
    std::vector<Tensor> results;
    for (const OnnxDeclaration& output : model_.outputs) {
      results.push_back(tensors_.at(output.name).tensor);
      check_declared_output(model_, output, results.back());
    }
    results = with_index_passes(results);

    // A kernel writes each output from a stage of that name. An input, a constant or another output is copied.
    std::unordered_set<Tensor> taken;
    for (size_t k = 0; k < results.size(); ++k) {
      const Tensor& result = results[k];
      const std::string& name = model_.outputs[k].name;
      const std::string made_by = operation_of(result).name;
      const bool is_stage = made_by != "placeholder" && made_by != "constant";
      const bool is_its_own = is_stage && taken.insert(result).second && result.name() == name;
      graph_.outputs.push_back(is_its_own ? result
                                          : op::identity(result, name, Location::named(label_of("output", name))));
    }
  }

  const OnnxModel& model_;
  const ImportOptions& options_;
  Operators built_in_ = standard_operators();
  Graph graph_;
  std::unordered_map<std::string, Value> tensors_;  // By the model's names for its values.
  KnownElements known_;
  std::vector<OnnxFault> faults_;
};

}  // namespace

Graph to_graph(const Model& model, const ImportOptions& options) {
  const DefaultFloatSettings default_floats;
  return Importer(*model.shared(), options).run();
}

}  // namespace taut::importer
