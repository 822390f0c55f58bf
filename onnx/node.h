// What an importer::Node holds.
#pragma once

#include "graph/known_elements.h"
#include "onnx/model.h"
#include "onnx/value.h"

namespace taut::detail {

// A node while it is being converted.
struct OnnxNodeContext {
  const OnnxNode& node;
  OnnxValues inputs;
  KnownElements& known;
  std::vector<bool> is_read = std::vector<bool>(inputs.size());  // Which of them the converter has asked for.
};

}  // namespace taut::detail
