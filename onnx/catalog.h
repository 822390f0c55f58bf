// The operators that a model may use, and what can be said against its nodes before any is converted.
#pragma once

#include <taut/importer.h>

#include <memory>

#include "onnx/model.h"
#include "onnx/operators.h"

namespace taut::detail {

// A model with the options that hold for all its graphs and plans.
class Catalog {
 public:
  Catalog(std::shared_ptr<const OnnxModel> model, const std::map<std::string, importer::Converter>& own, Notice notice);

  const OnnxModel& model() const { return *model_; }
  // Each distinct text is passed on once, with the model's path.
  void notice(const std::string& text) const { notice_(text); }

  // The user's converters come first, then the model's functions, and then the built-in ones. At most one is not null.
  const importer::Operator* operator_for(const OnnxNode& node) const;
  const OnnxFunction* function_for(const OnnxNode& node) const;

  // What is wrong with the nodes whatever their inputs are. Those of one operator that have the same fault share a
  // line.
  const std::vector<OnnxFault>& objections() const { return objections_; }
  // Whether a node of the model's own graph can be converted in spite of them.
  bool is_usable(const OnnxNode& node) const;

 private:
  std::vector<OnnxFault> objections_to(const OnnxNode& node) const;
  std::vector<OnnxFault> find_objections() const;

  std::shared_ptr<const OnnxModel> model_;
  importer::Operators own_;
  Notice notice_;
  std::vector<OnnxFault> objections_;
};

// Graphs and functions inside one another.
inline constexpr int deepest_graph = 64;

}  // namespace taut::detail
