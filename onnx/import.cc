// A model as it is declared, with the sizes and samples that the options give.
#include "onnx/import.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>
#include <unordered_set>

#include "onnx/conversion.h"
#include "onnx/shapes.h"
#include "runtime/float_settings.h"

namespace taut::detail {
namespace {

using Names = std::unordered_set<std::string>;

// The values whose elements must be known at import, such as the second input of a Reshape, and all that they are
// computed from. Shape and Size end that trail, since they need only their input's shape.
class ShapeTrail {
 public:
  explicit ShapeTrail(const Catalog& catalog) : catalog_(catalog) {}

  Names in(const OnnxGraph& graph, int depth = 0) {
    Names names;
    if (depth > deepest_graph) return names;
    const auto decides = [&](const std::string& name) { return !name.empty() && names.contains(name); };
    for (const OnnxNode& node : std::views::reverse(graph.nodes)) {
      if (node.op != "Shape" && node.op != "Size" && std::ranges::any_of(node.outputs, decides)) {
        std::ranges::copy(node.reads(), std::inserter(names, names.end()));
      }
      for (const auto& [attribute, inner] : node.graphs) {
        const Names inside = in(*inner, depth + 1);
        std::ranges::copy_if(inner->captured, std::inserter(names, names.end()),
                             [&](const std::string& name) { return inside.contains(name); });
      }
      for (const size_t k : shape_inputs_of(node, depth)) {
        if (k < node.inputs.size()) names.insert(node.inputs[k]);
      }
    }
    return names;
  }

 private:
  std::vector<int> shape_inputs_of(const OnnxNode& node, int depth) {
    if (const importer::Operator* known = catalog_.operator_for(node)) return known->shape_inputs;
    const OnnxFunction* function = catalog_.function_for(node);
    if (of_functions_.try_emplace(function).second && function) {
      const Names inside = in(function->body, depth + 1);
      for (int k = 0; k < std::ssize(function->body.inputs); ++k) {
        if (inside.contains(function->body.inputs[k].name)) of_functions_.at(function).push_back(k);
      }
    }
    return of_functions_.at(function);
  }

  const Catalog& catalog_;
  std::unordered_map<const OnnxFunction*, std::vector<int>> of_functions_;
};

class DeclaredImport {
 public:
  DeclaredImport(const importer::Model& model, const importer::ImportOptions& options, bool may_cut)
      : catalog_(std::make_shared<Catalog>(model.shared(), options.operators, options.notice)),
        model_(catalog_->model()),
        options_(options),
        may_cut_(may_cut),
        faults_(catalog_->objections()) {
    graph.sizes = bind_named_sizes(model_, options);
    scope_[random_stream_name] = first_random_stream(options.seed);
    const Names deciding = ShapeTrail(*catalog_).in(model_);
    for (const OnnxDeclaration& input : model_.inputs) define_input(input, deciding.contains(input.name));
  }

  // Gives the outputs, and their names.
  std::pair<std::vector<Tensor>, std::vector<std::string>> convert(Planner* planner) {
    std::vector<Tensor> results;
    std::vector<std::string> names;
    for (const OnnxValue& result : Conversion(catalog_, planner).convert_model(scope_, faults_)) {
      names.push_back(model_.outputs[names.size()].name);
      if (!results.emplace_back(result.tensor).defined()) {
        refuse_model(model_.path,
                     {.cause = label_of("output", names.back()) + " is not a tensor", .hint = "use a Session"});
      }
    }
    return {results, names};
  }

  importer::Graph graph;

 private:
  void define_input(const OnnxDeclaration& input, bool decides_a_shape) try {
    const auto sample = options_.samples.find(input.name);
    const bool has_sample = sample != options_.samples.end();
    if (!has_sample && model_.initializers.contains(input.name)) return;  // Its initializer stands in.
    if (input.is_sequence) throw Error("it is a sequence, which only a Session takes");
    if (!has_sample && (!input.shape || (decides_a_shape && !may_cut_))) {
      throw Error(fmt::format("{}, so a sample of it must be given, by --input or ImportOptions::samples",
                              decides_a_shape ? "its values decide a shape" : "it has no declared shape"));
    }
    const Location place = Location::named(label_of("input", input.name));
    if (decides_a_shape && has_sample) {
      scope_[input.name] = {constant(sample->second, input.name, place), input.narrow};
      return;
    }
    const Shape shape = has_sample ? Shape(sample->second.shape()) : declared_shape(input, graph.sizes);
    scope_[input.name] = {graph.inputs.emplace_back(placeholder(shape, *input.type, input.name, place)), input.narrow};
  } catch (const Error& error) {
    faults_.push_back(fault_in(label_of("input", input.name), error));
  }

  const std::shared_ptr<const Catalog> catalog_;
  const OnnxModel& model_;
  const importer::ImportOptions& options_;
  const bool may_cut_;
  std::vector<OnnxFault> faults_;
  Scope scope_;
};

}  // namespace

ModelPlan to_plan(const importer::Model& model, const importer::ImportOptions& options) {
  const DefaultFloatSettings default_floats;
  DeclaredImport import(model, options, true);
  Planner planner(import.graph.inputs, nullptr);
  const auto [results, names] = import.convert(&planner);
  return planner.finish_as(results, names);
}

}  // namespace taut::detail

taut::importer::Graph taut::importer::to_graph(const Model& model, const ImportOptions& options) {
  const detail::DefaultFloatSettings default_floats;
  detail::DeclaredImport import(model, options, false);
  const auto [results, names] = import.convert(nullptr);
  try {
    import.graph.outputs = detail::as_kernel_outputs(results, names);
  } catch (const Error& error) {
    detail::refuse_model(model->path, {detail::fault_in("", error).text});
  }
  return import.graph;
}
