// An ONNX file as plain data, so that only the code that reads it needs protobuf.
#pragma once

#include <taut/importer.h>

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "onnx/fault.h"
#include "onnx/value.h"

namespace onnx {
class SparseTensorProto;
class TensorProto;
}  // namespace onnx

namespace taut::detail {

using OnnxDimension = importer::Dimension;

// What a graph declares of an input or an output. The type and the shape of a sequence are those of its elements.
struct OnnxDeclaration {
  std::string name;
  std::optional<DType> type = {};
  std::optional<std::vector<OnnxDimension>> shape = {};
  const NarrowType* narrow = nullptr;
  bool is_sequence = false;
  bool is_optional = false;
  std::string type_text = {};  // "seq(tensor(float))"
};

struct OnnxGraph;

struct OnnxNode {
  std::string op;        // With its domain in front, if that is not ONNX's own.
  std::string function;  // The same with its overload: the model's function that it calls, if there is one.
  std::string label;     // `Relu node "act" (opset 13)`
  int64_t opset = 0;
  bool is_standard = true;  // Whether it is of ONNX's own domain.
  // An input that is left out is empty, and so is an output that nothing reads.
  std::vector<std::string> inputs = {}, outputs = {};
  std::map<std::string, importer::Node::Attribute, std::less<>> attributes = {};
  const NarrowType* narrow = nullptr;                                   // Of the attribute that is a tensor.
  std::map<std::string, std::shared_ptr<const OnnxGraph>> graphs = {};  // The attributes that are graphs.
  std::map<std::string, std::string> references = {};  // In a function: attributes that take the value of the call's.
  std::vector<OnnxFault> unreadable_attributes = {};

  // Its inputs, and what its graphs take from outside themselves.
  std::vector<std::string> reads() const;
};

// A model's own graph, a branch, the body of a loop, or a function.
struct OnnxGraph {
  std::vector<OnnxDeclaration> inputs = {}, outputs = {};
  std::map<std::string, OnnxValue> initializers = {};
  std::vector<OnnxNode> nodes = {};        // Producers first. All lead to some output.
  std::vector<std::string> captured = {};  // The names that it takes from the graphs around it.
};

struct OnnxFunction {
  OnnxGraph body;
  OnnxNode defaults;  // It has only attributes.

  // The body, with the attributes of this call in the place of its references.
  OnnxGraph called_by(const OnnxNode& call) const;
};

struct OnnxModel : OnnxGraph {
  std::string path;  // As errors name it.
  std::map<std::string, OnnxFunction> functions = {};
  int64_t opset = 0;  // Of ONNX's own domain.
  bool has_loop = false;
};

// How errors name a part of a model: `the input "x"`.
inline std::string label_of(const std::string& role, const std::string& name) {
  return "the " + role + " \"" + name + "\"";
}

// All that follow throw an Error that holds the cause alone.

// Drops the nodes that lead to no output, and puts the rest in order. Refuses cycles, and names that are defined twice.
// A name that nothing defines is captured, or else refused.
void sort_nodes(OnnxGraph& graph, bool may_capture);

// The first refuses a narrow type, and the second gives u8 for it.
DType element_type(int64_t onnx_type);
DType stored_type(int64_t onnx_type);
// The path is empty for a model that is not from a file.
Array array_of(const onnx::TensorProto& tensor, const std::filesystem::path& model_path);
// The same without a copy, where it can: the bytes of a large tensor are taken from it, or mapped from their file.
Array take_array_of(onnx::TensorProto& tensor, const std::filesystem::path& model_path);
Array array_of(const onnx::SparseTensorProto& tensor, const std::filesystem::path& model_path);

}  // namespace taut::detail
