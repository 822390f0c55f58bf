// Which kernel runs a model on some inputs. With two kept kernels, and a model that can have symbolic sizes:
//
//   shapes of the runs    (1, 8)      (1, 8)    (1, 9)      (1, 10)             (4, 3)
//   kernel                compiled    kept      compiled    compiled for all    kept
#include <fmt/format.h>
#include <taut/auto_schedule.h>
#include <taut/kernel.h>
#include <taut/session.h>

#include <algorithm>
#include <cstring>
#include <list>
#include <mutex>

#include "onnx/model.h"
#include "runtime/fork.h"

namespace taut {
namespace detail {

using NamedArrays = std::map<std::string, Array>;

struct CompiledModel {
  importer::Graph graph;
  Kernel kernel;
  NamedArrays built_in = {};  // The inputs whose values decide shapes.
};
using CompiledModels = std::list<std::shared_ptr<const CompiledModel>>;

struct SessionData {
  importer::Model model;
  importer::SessionOptions options;

  std::mutex mutex;           // It guards the rest, and is never held while a kernel is compiled, run or destroyed.
  CompiledModels particular;  // The one that was used last comes first.
  std::shared_ptr<const CompiledModel> general;
  bool may_have_general = true;
};

namespace {

template <class Action>
auto with_lock(SessionData& session, const Action& action) {
  const NoFork no_fork;
  const std::scoped_lock lock(session.mutex);
  return action();
}

Array made_dense(const Array& array) { return array.is_dense() ? array : array.copy(); }

bool has_shape_of(const Array& array, const Tensor& input) {
  const auto allows = [](const Expr& extent, int64_t given) { return extent.as_int().value_or(given) == given; };
  return array.dtype() == input.dtype() && std::ranges::equal(input.shape(), array.shape(), allows);
}

bool has_values_of(const Array& array, const Array& dense) {
  return array.dtype() == dense.dtype() && array.shape() == dense.shape() &&
         (dense.size() == 0 ||
          std::memcmp(made_dense(array).data(), dense.data(), dense.size() * byte_size(dense.dtype())) == 0);
}

bool graph_takes(const importer::Graph& graph, const NamedArrays& built_in, const NamedArrays& given) {
  const auto has_input = [&](const Tensor& input) {
    return given.contains(input.name()) && has_shape_of(given.at(input.name()), input);
  };
  const auto has_constant = [&](const auto& entry) {
    return given.contains(entry.first) && has_values_of(given.at(entry.first), entry.second);
  };
  return given.size() == graph.inputs.size() + built_in.size() && std::ranges::all_of(graph.inputs, has_input) &&
         std::ranges::all_of(built_in, has_constant);
}

void check_none_is_missing(const importer::Model& model, const NamedArrays& given) {
  std::vector<std::string> missing;
  for (const importer::Input& input : model.inputs()) {
    if (!input.has_default && !given.contains(input.name)) missing.push_back(input.name);
  }
  if (missing.empty()) return;
  refuse_model(model->path, {.cause = fmt::format("these inputs are not given: {}", fmt::join(missing, ", ")),
                             .hint = "give an array for each, by its name"});
}

Kernel kernel_of(const importer::Graph& graph, const importer::SessionOptions& options) {
  Schedule schedule(graph.outputs);
  auto_schedule(schedule);
  return build(schedule, graph.arguments(), {.threads = options.threads});
}

// Null if there is none.
std::shared_ptr<const CompiledModel> kept_for(SessionData& session, const NamedArrays& given) {
  const auto fits = [&](const auto& one) { return one && graph_takes(one->graph, one->built_in, given); };
  return with_lock(session, [&]() -> std::shared_ptr<const CompiledModel> {
    const auto found = std::ranges::find_if(session.particular, fits);
    if (found == session.particular.end()) return fits(session.general) ? session.general : nullptr;
    session.particular.splice(session.particular.begin(), session.particular, found);
    return *found;
  });
}

std::shared_ptr<const CompiledModel> compile_particular(SessionData& session, const NamedArrays& given) {
  check_none_is_missing(session.model, given);
  CompiledModel compiled;
  compiled.graph = importer::to_graph(session.model, {.samples = given, .operators = session.options.operators});
  compiled.kernel = kernel_of(compiled.graph, session.options);
  for (const auto& [name, array] : given) {
    if (std::ranges::count(compiled.graph.inputs, name, &Tensor::name) == 0) compiled.built_in[name] = array.copy();
  }
  const auto shared = std::make_shared<const CompiledModel>(std::move(compiled));
  CompiledModels dropped;
  with_lock(session, [&] {
    CompiledModels& kept = session.particular;
    kept.push_front(shared);
    if (std::ssize(kept) > session.options.kept_kernels) dropped.splice(dropped.end(), kept, std::prev(kept.end()));
  });
  return shared;
}

// Null if the model needs particular sizes or values, or if that kernel would not take these inputs.
std::shared_ptr<const CompiledModel> compile_general(SessionData& session, const NamedArrays& given) {
  CompiledModel compiled;
  try {
    compiled.graph = importer::to_graph(session.model, {.operators = session.options.operators});
    if (!graph_takes(compiled.graph, {}, given)) return nullptr;
    compiled.kernel = kernel_of(compiled.graph, session.options);
  } catch (const InternalError&) {
    throw;
  } catch (const Error&) {
    with_lock(session, [&] { session.may_have_general = false; });
    return nullptr;
  }
  const auto shared = std::make_shared<const CompiledModel>(std::move(compiled));
  with_lock(session, [&] { return std::exchange(session.general, shared); });
  return shared;
}

std::shared_ptr<const CompiledModel> compiled_for(SessionData& session, const NamedArrays& given) {
  if (auto kept = kept_for(session, given)) return kept;
  const bool wants_general = with_lock(session, [&] {
    return std::ssize(session.particular) >= session.options.kept_kernels && session.may_have_general &&
           !session.general;
  });
  if (auto general = wants_general ? compile_general(session, given) : nullptr) return general;
  return compile_particular(session, given);
}

std::vector<Array> outputs_of(const CompiledModel& compiled, const NamedArrays& given) {
  std::vector<Array> arrays;
  // For other strides the whole model would be compiled again, which takes far longer than a copy.
  for (const Tensor& input : compiled.graph.inputs) arrays.push_back(made_dense(given.at(input.name())));
  arrays = compiled.graph.with_outputs(arrays, Location());
  compiled.kernel.run(arrays, Location());  // A failed check would quote this line beside the model's node.
  return {arrays.begin() + std::ssize(compiled.graph.inputs), arrays.end()};
}

}  // namespace
}  // namespace detail

namespace importer {

using namespace detail;

Session::Session(const Model& model, const SessionOptions& options, Location where)
    : Handle(std::make_shared<SessionData>()) {
  if (options.threads < 0 || options.kept_kernels < 1) {
    refuse(where, {.cause = fmt::format("a session cannot have {} threads and {} kept kernels", options.threads,
                                        options.kept_kernels),
                   .hint = "give 0 or more threads, and keep at least one kernel"});
  }
  shared()->model = Model(model.shared());
  shared()->options = options;
}

const Model& Session::model() const { return shared()->model; }

Graph Session::compile(const NamedArrays& inputs) const { return compiled_for(*shared(), inputs)->graph; }

bool Session::is_compiled_for(const NamedArrays& inputs) const { return kept_for(*shared(), inputs) != nullptr; }

std::vector<Array> Session::run(const NamedArrays& inputs) const {
  SessionData& session = *shared();
  const auto compiled = compiled_for(session, inputs);
  try {
    return outputs_of(*compiled, inputs);
  } catch (const Error&) {
    if (with_lock(session, [&] { return compiled != session.general; })) throw;
  }
  // Symbolic sizes refuse some of what numbers allow, such as a size of 1 that broadcasts against another size.
  return outputs_of(*compile_particular(session, inputs), inputs);
}

}  // namespace importer
}  // namespace taut
