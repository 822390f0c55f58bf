// Checks a run's inputs against what the model declares, and hands them to a Runner.
#include <fmt/format.h>
#include <taut/session.h>

#include <algorithm>
#include <unordered_set>

#include "onnx/runner.h"
#include "onnx/shapes.h"

namespace taut {
namespace detail {

struct SessionData {
  importer::Model model;
  Runner runner;
};

namespace {

void check_input(const OnnxModel& model, const OnnxDeclaration& input, const Data& data) {
  const bool is_sequence = std::holds_alternative<std::vector<Array>>(data);
  if (std::holds_alternative<std::monostate>(data) ? !input.is_optional : is_sequence != input.is_sequence) {
    refuse_model(model.path, {fmt::format("the input \"{}\" takes {}", input.name, input.type_text)});
  }
  OnnxDeclaration element = input;
  if (is_sequence) element.shape.reset();  // What exporters declare of it is seldom true of all.
  for (const Array& array : arrays_in(data)) check_sample(model, element, array);
}

// One for each input of the model. Nothing stands for an initializer that is not replaced.
template <class Given>
std::vector<Data> in_model_order(const OnnxModel& model, const std::map<std::string, Given>& given) {
  for (const auto& [name, data] : given) check_input(model, input_named(model, name), data);
  std::vector<Data> ordered;
  std::vector<std::string> missing;
  for (const OnnxDeclaration& input : model.inputs) {
    const auto found = given.find(input.name);
    ordered.push_back(found == given.end() ? Data() : Data(found->second));
    if (found == given.end() && !input.is_optional && !model.initializers.contains(input.name))
      missing.push_back(input.name);
  }
  if (missing.empty()) return ordered;
  refuse_model(model.path, {.cause = fmt::format("these inputs are not given: {}", fmt::join(missing, ", ")),
                            .hint = "give an array for each, by its name"});
}

std::vector<Data> new_outputs_for(SessionData& session, const std::vector<Data>& inputs) {
  std::unordered_set<Array> taken;
  for (const Data& input : inputs) std::ranges::copy(arrays_in(input), std::inserter(taken, taken.end()));
  const auto make_its_own = [&](Array& array) {
    if (!taken.insert(array).second) array = array.copy();
  };
  std::vector<Data> outputs = session.runner.run(inputs);
  for (Data& output : outputs) {
    if (auto* array = std::get_if<Array>(&output)) make_its_own(*array);
    if (auto* sequence = std::get_if<std::vector<Array>>(&output)) std::ranges::for_each(*sequence, make_its_own);
  }
  return outputs;
}

std::shared_ptr<SessionData> new_session(const importer::Model& model, const importer::SessionOptions& options,
                                         Location where) {
  if (options.threads < 0 || options.kept_kernels < 1) {
    refuse(where, {.cause = fmt::format("a session cannot have {} threads and {} kept kernels", options.threads,
                                        options.kept_kernels),
                   .hint = "give 0 or more threads, and keep at least one kernel"});
  }
  const auto catalog = std::make_shared<const Catalog>(model.shared(), options.operators, options.notice);
  if (!catalog->objections().empty()) refuse_faults(model->path, catalog->objections());
  const auto convert = [seed = options.seed](Conversion& conversion, const OnnxValues& inputs) {
    const OnnxModel& graph = conversion.catalog->model();
    Scope scope{{random_stream_name, first_random_stream(seed)}};
    for (size_t k = 0; k < inputs.size(); ++k) {
      const std::string& name = graph.inputs[k].name;
      if (!inputs[k].is_nothing() || !graph.initializers.contains(name)) scope.emplace(name, inputs[k]);
    }
    return conversion.convert_model(std::move(scope), {});
  };
  return std::shared_ptr<SessionData>(
      new SessionData{model, Runner(catalog, model->inputs, convert, {options.threads, options.kept_kernels})});
}

}  // namespace
}  // namespace detail

namespace importer {

using namespace detail;

Session::Session(const Model& model, const SessionOptions& options, Location where)
    : Handle(new_session(model, options, where)) {}

const Model& Session::model() const { return shared()->model; }

void Session::compile(const std::map<std::string, Array>& inputs) const {
  shared()->runner.compile(in_model_order(*model().shared(), inputs));
}

bool Session::is_compiled_for(const std::map<std::string, Array>& inputs) const {
  return shared()->runner.is_compiled_for(in_model_order(*model().shared(), inputs));
}

std::vector<Data> Session::run_any(const std::map<std::string, Data>& inputs) const {
  return new_outputs_for(*shared(), in_model_order(*model().shared(), inputs));
}

std::vector<Array> Session::run(const std::map<std::string, Array>& inputs) const {
  std::vector<Array> arrays;
  for (const Data& output : new_outputs_for(*shared(), in_model_order(*model().shared(), inputs))) {
    if (!std::holds_alternative<Array>(output)) {
      refuse_model(model()->path,
                   {.cause = label_of("output", model()->outputs[arrays.size()].name) + " is not a tensor",
                    .hint = "call Session::run_any, from C++ or Python"});
    }
    arrays.push_back(std::get<Array>(output));
  }
  return arrays;
}

}  // namespace importer
}  // namespace taut
