// ONNX models as graphs of tensors. A library of its own: link taut::importer. docs/models.md shows it at work.
#pragma once

#include <taut/tensor.h>

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <variant>
#include <vector>

namespace taut::detail {
struct OnnxModel;
struct OnnxNodeContext;
}  // namespace taut::detail

#pragma GCC visibility push(default)
namespace taut::importer {

/// One axis of a declared shape. It has an extent, a name such as "batch", or neither.
struct Dimension {
  std::optional<int64_t> extent = {};
  std::string name = {};
};

/// An input that a model declares.
struct Input {
  std::string name = {};
  DType dtype = DType::f32;
  /// It has an initializer, which stands in unless a sample is given.
  bool has_default = false;
  /// None if not even its rank is declared.
  std::optional<std::vector<Dimension>> shape = {};
  /// As ONNX writes it, such as "tensor(float)" or "seq(tensor(int64))". The fields above describe the tensors in it.
  std::string type = {};
};

/// An output, with as much as the model declares of it.
struct Output {
  std::string name = {};
  std::optional<DType> dtype = {};
  std::optional<std::vector<Dimension>> shape = {};
  std::string type = {};
};

/// The contents of an ONNX file.
class Model : public detail::Handle<const detail::OnnxModel> {
 public:
  using Handle::Handle;

  /// In the order of the file.
  std::vector<Input> inputs() const;
  std::vector<Output> outputs() const;
};

/// Reads a model, and the external data in its folder.
Model read_onnx(const std::string& path);
/// Reads a model from the bytes of a file. It has no folder, so it can have no external data.
Model parse_onnx(std::string_view contents);

/// One node of a model, as a Converter sees it. Whatever is asked for and is not there is an Error.
class Node : public detail::Handle<detail::OnnxNodeContext> {
 public:
  using Handle::Handle;
  /// The kinds of value that an attribute can have.
  using Attribute = std::variant<int64_t, double, std::string, std::vector<int64_t>, std::vector<double>, Array,
                                 std::vector<std::string>>;

  /// The version of the operator set that the node belongs to.
  int64_t opset() const;
  /// Optional ones that are left out in the middle count too.
  int input_count() const;
  int output_count() const;

  /// False for an optional input that is left out.
  bool has_input(int k) const;
  /// A converter must ask for each input that the node has.
  Tensor input(int k) const;
  /// The elements of an input that decides a shape, in row-major order: constants, or expressions of sizes.
  std::vector<Expr> elements(int k) const;

  /// Whether the node sets it.
  bool has_attribute(std::string_view name) const;
  /// Its value, or `otherwise` if the node does not set it. T is one of the types in `Attribute`.
  template <class T>
  T attribute(std::string_view name) const {
    return std::get<T>(attribute_like(name, T{}));
  }
  template <class T>
  T attribute(std::string_view name, const std::type_identity_t<T>& otherwise) const {
    return has_attribute(name) ? attribute<T>(name) : otherwise;
  }

 private:
  const Attribute& attribute_like(std::string_view name, const Attribute& example) const;
};

/// How one ONNX operator becomes tensors.
struct Converter {
  /// Gives the node's outputs, or throws an Error that says why not. All that it defines has the node as its place.
  std::function<std::vector<Tensor>(const Node&)> convert = {};
  /// The attributes that it knows. A node with any other is refused.
  std::vector<std::string> attributes = {};
  /// The inputs whose `elements` it asks for.
  std::vector<int> shape_inputs = {};
};

/// For `to_graph`.
struct ImportOptions {
  /// Values for named dimensions. Those that nothing fixes become symbolic sizes.
  std::map<std::string, int64_t> sizes = {};
  /// Arrays for some inputs, by name. Each fixes its input's shape. An input whose values decide a shape needs
  /// one, and becomes that constant.
  std::map<std::string, Array> samples = {};
  /// These come before the built-in ones. A key is an operator, such as "Elu" or "com.example.Swish".
  std::map<std::string, Converter> operators = {};
  /// For random operators. The same seed gives the same numbers.
  uint64_t seed = 0;
  /// Is told of what is doubtful in a model, but does not stop it. By default the notice goes to stderr.
  std::function<void(const std::string& text)> notice = {};
};

/// A model as tensors. Inputs and outputs have their names and their order in the model.
struct Graph {
  /// Without those that became constants.
  std::vector<Tensor> inputs = {};
  std::vector<Tensor> outputs = {};
  /// The named dimensions: numbers, or symbolic sizes.
  std::map<std::string, Expr> sizes = {};

  /// The inputs and then the outputs, for `build`.
  std::vector<Tensor> arguments() const;
  /// These arrays, one per input, and then a new one of the right shape per output, for `Kernel::run`.
  std::vector<Array> with_outputs(const std::vector<Array>& arrays, Location where = Location::current()) const;
};

/// Converts a model that needs only one kernel. One Error lists all the nodes that cannot be converted.
Graph to_graph(const Model& model, const ImportOptions& options = {});

/// For `export_model`.
struct ModelExportOptions {
  /// As for `to_graph`, but an input whose values decide a shape needs no sample.
  ImportOptions importing = {};
  /// As in `ExportOptions` and `BuildOptions`.
  std::string name = {};
  std::string cpu = {};
  /// Whether the inputs and outputs may have any strides.
  bool strided = false;
  /// As in `graph::OptimizeOptions`.
  bool winograd = true;
  /// As in `BuildOptions`.
  Device device = Device::cpu;
  std::string gpu = {};
};

/// As `export_kernel`, for a whole model after `graph::optimize` and `auto_schedule`.
/// Its shapes may come from data.
void export_model(const Model& model, const std::string& path, const ModelExportOptions& options = {},
                  Location where = Location::current());

}  // namespace taut::importer
#pragma GCC visibility pop
