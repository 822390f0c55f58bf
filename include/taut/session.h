// Running an ONNX model. It is part of the importer: link taut::importer. docs/models.md shows it at work.
#pragma once

#include <taut/importer.h>

#include <map>
#include <string>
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
};

/// A model that is compiled as its inputs require. Many threads may use it at once, and copies share their kernels.
///
/// The first few shapes each get a kernel of their own. Further ones share a kernel with symbolic sizes, or, if the
/// model cannot have one, take the place of the kernel that has been unused for longest.
class Session : public detail::Handle<detail::SessionData> {
 public:
  Session() = default;
  explicit Session(const Model& model, const SessionOptions& options = {}, Location where = Location::current());
  explicit Session(const std::string& path, const SessionOptions& options = {}, Location where = Location::current())
      : Session(read_onnx(path), options, where) {}

  const Model& model() const;

  /// New arrays, one per output of the model. Each input without a default must be given, by name.
  std::vector<Array> run(const std::map<std::string, Array>& inputs) const;

  /// Compiles now what a run on these inputs would, and gives the graph that it runs.
  Graph compile(const std::map<std::string, Array>& inputs) const;
  /// Whether a run on these inputs has its kernel already.
  bool is_compiled_for(const std::map<std::string, Array>& inputs) const;
};

}  // namespace taut::importer
#pragma GCC visibility pop
