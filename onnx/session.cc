// Checks a run's inputs against what the model declares, and hands them to a Runner.
#include <fmt/format.h>
#include <taut/session.h>

#include <algorithm>
#include <mutex>
#include <unordered_set>

#include "onnx/runner.h"
#include "onnx/shapes.h"
#include "onnx/tuning.h"

namespace taut {
namespace detail {

struct SessionData {
  SessionData(const importer::Model& model, const std::shared_ptr<const Catalog>& catalog, Runner::Convert convert,
              const Runner::Options& options)
      : model(model),
        runner(catalog, model->inputs, std::move(convert), options),
        is_profiled(options.parts.profiled),
        state(options.state) {}

  importer::Model model;
  Runner runner;
  bool is_profiled;

  const std::vector<StatePair> state;
  std::mutex turns;              // It guards the rest, and only a session with state takes it.
  std::map<size_t, Array> kept;  // By the number of the input.
  Rooms rooms;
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
std::vector<Data> in_model_order(const SessionData& session, const std::map<std::string, Given>& given) {
  const OnnxModel& model = *session.model.shared();
  for (const auto& [name, data] : given) check_input(model, input_named(model, name), data);
  std::vector<Data> ordered;
  std::vector<std::string> missing;
  for (const OnnxDeclaration& input : model.inputs) {
    const auto found = given.find(input.name);
    if (const auto kept = session.kept.find(ordered.size()); found == given.end() && kept != session.kept.end()) {
      ordered.emplace_back(kept->second);
      continue;
    }
    ordered.emplace_back();
    if (found != given.end()) ordered.back() = found->second;
    if (found == given.end() && !input.is_optional && !model.initializers.contains(input.name)) {
      missing.push_back(input.name);
    }
  }
  if (missing.empty()) return ordered;
  refuse_model(model.path, {.cause = fmt::format("these inputs are not given: {}", fmt::join(missing, ", ")),
                            .hint = "give an array for each, by its name"});
}

std::unique_lock<std::mutex> turn_in(SessionData& session) {
  return session.state.empty() ? std::unique_lock<std::mutex>() : std::unique_lock(session.turns);
}

// The caller gets only a look at what the session keeps. An append never changes what an earlier run has given.
void keep_state(SessionData& session, std::vector<Data>& outputs, const Rooms& rooms) {
  session.rooms.clear();
  for (const auto& [input, output] : session.state) {
    const Array array = std::get<Array>(outputs[output]);
    session.kept[input] = array;
    if (rooms.contains(array)) session.rooms.emplace(array, rooms.at(array));
    std::get<Array>(outputs[output]) = array.as_read_only();
  }
}

template <class Given>
std::vector<Data> new_outputs_for(SessionData& session, const std::map<std::string, Given>& given) {
  const std::unique_lock turn = turn_in(session);
  const std::vector<Data> inputs = in_model_order(session, given);
  std::unordered_set<Array> taken;
  for (const Data& input : inputs) std::ranges::copy(arrays_in(input), std::inserter(taken, taken.end()));
  const auto make_its_own = [&](Array& array) {
    if (!taken.insert(array).second) array = array.copy();
  };
  Rooms rooms = session.rooms;
  std::vector<Data> outputs = session.runner.run(inputs, &rooms);
  for (Data& output : outputs) {
    if (auto* array = std::get_if<Array>(&output)) make_its_own(*array);
    if (auto* sequence = std::get_if<std::vector<Array>>(&output)) std::ranges::for_each(*sequence, make_its_own);
  }
  if (!session.state.empty()) keep_state(session, outputs, rooms);
  return outputs;
}

std::vector<StatePair> state_pairs(const OnnxModel& model, const std::map<std::string, std::string>& names) {
  std::vector<StatePair> pairs;
  for (const auto& [input_name, output_name] : names) {
    const OnnxDeclaration& input = input_named(model, input_name);
    const auto output = std::ranges::find(model.outputs, output_name, &OnnxDeclaration::name);
    if (output == model.outputs.end()) {
      refuse_model(model.path, {fmt::format("there is no output \"{}\"", output_name)});
    }
    const StatePair pair{static_cast<size_t>(&input - model.inputs.data()),
                         static_cast<size_t>(output - model.outputs.begin())};
    const auto is_tensor = [](const OnnxDeclaration& value) { return !value.is_sequence && !value.is_optional; };
    if (!is_tensor(input) || !is_tensor(*output) || output->type.value_or(*input.type) != input.type ||
        std::ranges::count(pairs, pair.output, &StatePair::output) > 0) {
      refuse_model(model.path,
                   {.cause = fmt::format("{} cannot stand for {}", label_of("output", output_name),
                                         label_of("input", input_name)),
                    .hint = "give each input of the state an output of its own, which is a tensor of its type"});
    }
    pairs.push_back(pair);
  }
  return pairs;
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
  const Runner::Options running{
      {options.threads, options.winograd, options.profiled, !options.state.empty(), options.device},
      options.kept_kernels,
      state_pairs(*model.shared(), options.state)};
  return std::make_shared<SessionData>(model, catalog, convert, running);
}

}  // namespace

Runner& runner_of(const importer::Session& session) { return session->runner; }

}  // namespace detail

namespace importer {

using namespace detail;

Session::Session(const Model& model, const SessionOptions& options, Location where)
    : Handle(new_session(model, options, where)) {}

const Model& Session::model() const { return shared()->model; }

void Session::compile(const std::map<std::string, Array>& inputs) const {
  const std::unique_lock turn = turn_in(*shared());
  shared()->runner.compile(in_model_order(*shared(), inputs));
}

bool Session::is_compiled_for(const std::map<std::string, Array>& inputs) const {
  const std::unique_lock turn = turn_in(*shared());
  return shared()->runner.is_compiled_for(in_model_order(*shared(), inputs), shared()->rooms);
}

std::string Session::tune(const std::map<std::string, Array>& inputs, const TuneOptions& options,
                          Location where) const {
  return tune_session(*this, inputs, options, nullptr, where);
}

std::vector<StageTime> Session::stage_times(Location where) const {
  if (!shared()->is_profiled) {
    refuse(where, {.cause = "this session does not time its stages", .hint = "make it with {.profiled = true}"});
  }
  return shared()->runner.stage_times();
}

std::vector<Data> Session::run_any(const std::map<std::string, Data>& inputs) const {
  return new_outputs_for(*shared(), inputs);
}

std::vector<Array> Session::run(const std::map<std::string, Array>& inputs) const {
  std::vector<Array> arrays;
  for (const Data& output : new_outputs_for(*shared(), inputs)) {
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
