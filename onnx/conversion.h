// From graphs of nodes to tensors.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "graph/known_elements.h"
#include "onnx/catalog.h"
#include "onnx/planner.h"

namespace taut::detail {

// The values that a graph can name. Each goes after its last use.
using Scope = std::map<std::string, OnnxValue>;

// Each scope has a u64 scalar of this name, from which its random operators draw. A node never names it.
inline const std::string random_stream_name;
Tensor first_random_stream(uint64_t seed);
Expr mixed_stream(const Expr& stream, const Expr& number);

// One pass over a model, or over the body of a loop that the host runs.
class Conversion {
 public:
  // Without a planner all must become one kernel.
  Conversion(std::shared_ptr<const Catalog> catalog, Planner* planner)
      : catalog(std::move(catalog)), planner(planner) {}

  // The outputs of the model's own graph. A node that fails does not stop the others, so one Error lists all of them,
  // after those in `faults`.
  OnnxValues convert_model(Scope inputs, std::vector<OnnxFault> faults);
  // Those of any other graph, whose scope has what it captures. The first node that fails is the Error.
  OnnxValues convert_graph(const OnnxGraph& graph, const OnnxValues& inputs, Scope scope);

  // Whether the model can be cut here, and whether there is a run too, whose values decide.
  bool can_cut() const { return planner != nullptr && open_recurrences == 0; }
  bool can_decide() const { return can_cut() && planner->run() != nullptr; }
  // The tensors that nodes have yet to read.
  std::vector<Tensor> live() const;

  const std::shared_ptr<const Catalog> catalog;
  Planner* const planner;
  KnownElements known;
  int open_recurrences = 0;  // Their bodies are being converted.

 private:
  OnnxValues convert_nodes(const OnnxGraph& graph, Scope scope, std::vector<OnnxFault>* faults);
  void convert_node(const OnnxNode& node, Scope& scope);
  OnnxValues call(const OnnxFunction& function, const OnnxNode& node, const OnnxValues& inputs, const Scope& scope);
  OnnxValues apply(const importer::Operator& known_operator, const OnnxNode& node, const OnnxValues& inputs,
                   const Scope& scope);

  std::vector<const Scope*> scopes_;
  int64_t nested_nodes_ = 0;
};

}  // namespace taut::detail
