// Running an ONNX model. It is part of the importer: link taut::importer. docs/models.md shows it at work.
#pragma once

#include <taut/importer.h>
#include <taut/kernel.h>
#include <taut/tune.h>

#include <functional>
#include <map>
#include <string>
#include <variant>
#include <vector>

namespace taut::detail {
struct SessionData;
}

#pragma GCC visibility push(default)
namespace taut::importer {

/// For a Session.
struct SessionOptions {
  /// The most threads that a run may use, as in `BuildOptions`.
  int threads = 0;
  /// As in `ImportOptions`.
  std::map<std::string, Converter> operators = {};
  /// How many kernels for particular shapes it keeps. Each holds its own packed weights.
  int kept_kernels = 4;
  /// As in `ImportOptions`.
  uint64_t seed = 0;
  std::function<void(const std::string& text)> notice = {};
  /// As in `graph::OptimizeOptions`.
  bool winograd = true;
  /// As in `BuildOptions`.
  bool profiled = false;
  /// Inputs that a run may leave out, each with the output that then stands for it: that of the run before. An output
  /// that appends to its input, as a KV cache does, grows in place. The runs of such a session take turns.
  std::map<std::string, std::string> state = {};
  /// What runs the model. Inputs and outputs are the CPU's arrays all the same, and each run copies them.
  Device device = Device::cpu;
};

/// What an input or an output holds: nothing, if it is an empty optional, or else a tensor or a sequence of them.
using Data = std::variant<std::monostate, Array, std::vector<Array>>;

/// A model that is compiled as its inputs require. Many threads may use it at once, and copies share their kernels.
///
/// The first few shapes each get a kernel of their own. Further ones share a kernel in which the sizes that have
/// changed are symbolic. Where shapes, branches or loops depend on data, the model runs as several kernels.
class Session : public detail::Handle<detail::SessionData> {
 public:
  Session() = default;
  explicit Session(const Model& model, const SessionOptions& options = {}, Location where = Location::current());
  explicit Session(const std::string& path, const SessionOptions& options = {}, Location where = Location::current())
      : Session(read_onnx(path), options, where) {}

  const Model& model() const;

  /// New arrays, one per output of the model. Each input without a default must be given, by name.
  std::vector<Array> run(const std::map<std::string, Array>& inputs) const;
  /// The same for a model with sequences or optionals. An optional input may be left out.
  std::vector<Data> run_any(const std::map<std::string, Data>& inputs) const;

  /// Compiles now what a run on these inputs would. It runs as much of the model as that takes.
  void compile(const std::map<std::string, Array>& inputs) const;
  /// Whether a run on these inputs can start without compiling.
  bool is_compiled_for(const std::map<std::string, Array>& inputs) const;

  /// Searches for faster schedules of the kernels that a run on these inputs uses, on the session's threads. This
  /// session and later ones then use them. It gives a block of C++ for each kernel.
  std::string tune(const std::map<std::string, Array>& inputs, const TuneOptions& options = {},
                   Location where = Location::current()) const;

  /// Those of the kernels that the last run used, one after another. Needs `{.profiled = true}`.
  std::vector<StageTime> stage_times(Location where = Location::current()) const;
};

}  // namespace taut::importer
#pragma GCC visibility pop
