// What an importer::Node holds, and what only the converters of control flow ask of it.
#pragma once

#include "onnx/conversion.h"

namespace taut::detail {

// A node while it is being converted.
struct OnnxNodeContext {
  const OnnxNode& node;
  OnnxValues inputs;
  const Scope& scope;
  Conversion& conversion;
  std::vector<bool> is_read = std::vector<bool>(inputs.size());  // Which of them the converter has asked for.
};

// A number that tells a node from the others of its graph.
uint64_t identity_of(const OnnxNode& node);

}  // namespace taut::detail

namespace taut::importer {

// The inputs from `first` on, whatever they are.
Values values_from(const Node& node, int first);

// An attribute that is a graph, what it takes from around it, and its outputs for these inputs.
const std::shared_ptr<const detail::OnnxGraph>& graph_in(const Node& node, const std::string& attribute);
detail::Scope captured_by(const Node& node, const detail::OnnxGraph& graph);
Values outputs_of(const Node& node, const std::string& attribute, const Values& inputs);

// The element of a tensor that has one, if it is made of constants and sizes.
std::optional<Expr> known_without_data(const Node& node, const Tensor& single);

}  // namespace taut::importer
