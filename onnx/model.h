// An ONNX file as plain data, so that only one source file needs protobuf.
#pragma once

#include <taut/importer.h>

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "onnx/fault.h"

namespace onnx {
class TensorProto;
}

namespace taut::detail {

using OnnxDimension = importer::Dimension;

// What a model declares of an input or an output.
struct OnnxDeclaration {
  std::string name;
  std::optional<DType> type = {};
  std::optional<std::vector<OnnxDimension>> shape = {};
};

struct OnnxNode {
  std::string op;     // With its domain in front, if that is not ONNX's own.
  std::string label;  // `Relu node "act" (opset 13)`
  int64_t opset = 0;
  bool is_standard = true;                             // Whether it is of ONNX's own domain.
  std::vector<std::string> inputs = {}, outputs = {};  // One that is left out is empty.
  std::map<std::string, importer::Node::Attribute, std::less<>> attributes = {};
  std::vector<OnnxFault> unreadable_attributes = {};
};

struct OnnxModel {
  std::string path;  // As errors name it.
  std::vector<OnnxDeclaration> inputs = {}, outputs = {};
  std::map<std::string, Tensor> initializers = {};
  std::vector<OnnxNode> nodes = {};  // Producers first.
};

// How errors name a part of a model: `the input "x"`.
inline std::string label_of(const std::string& role, const std::string& name) {
  return "the " + role + " \"" + name + "\"";
}

// Puts the nodes in order. Refuses cycles, and names that are defined twice or never.
void sort_nodes(OnnxModel& model);

// These throw an Error that holds the cause alone. The path is empty for a model that is not from a file.
DType element_type(int64_t onnx_type);
Array array_of(const onnx::TensorProto& tensor, const std::filesystem::path& model_path);

}  // namespace taut::detail
