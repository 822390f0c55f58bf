// Writes a plan while a model is being converted.
#pragma once

#include <optional>
#include <stdexcept>
#include <unordered_set>

#include "onnx/plan.h"

namespace taut::detail {

// What a kernel threw while a plan was being made. It is no Error, so that nothing takes it for the fault of a node.
struct FailedRun : std::runtime_error {
  explicit FailedRun(const Error& error) : runtime_error(error.what()), error(error) {}

  Error error;
};

// How the parts of a plan are compiled.
struct PartOptions {
  int threads = 0;
  bool winograd = true;
  bool profiled = false;
  bool has_state = false;  // So that inputs may be views.
  Device device = Device::cpu;
};

class Planner {
 public:
  // With a run, each step is compiled and run as it is added, and whatever is asked can be decided.
  Planner(OnnxValues inputs, RunState* run, Assumes assumes = Assumes::little, PartOptions options = {});

  const RunState* run() const { return run_; }
  Assumes assumes() const { return plan_.assumes; }
  const PartOptions& options() const { return options_; }
  // Notes that it may compute what the model does not ask for, such as a branch that is not taken, and may fail there.
  void speculate() { is_speculative_ = true; }
  bool is_exact() const;

  // Has a kernel compute these now, and gives a placeholder for each. Unless they are all stored already, it also
  // stores those of `live` that inputs lead to, since later kernels would have to compute them again.
  OnnxValues store(const OnnxValues& values, const std::vector<Tensor>& live);
  // A size or a constant for each. None if that cannot be planned.
  std::vector<Expr> read(const std::vector<DataElement>& elements, const std::vector<Tensor>& live);
  // The value that an expression of sizes has in this run, which is guarded. None without a run.
  std::optional<int64_t> fix(const Expr& e);
  // A new size for an expression of sizes from data, which must not be negative. Any other stays as it is. It takes a
  // run.
  Expr as_one_size(const Expr& e);
  // For a step that binds these placeholders, and that the caller has run to get this data for them.
  void add_done(HostStep step, const OnnxValues& results, const std::vector<Data>& data);

  // The last kernel is compiled but not run. `done` counts the steps that are.
  ModelPlan finish(const OnnxValues& outputs, const std::vector<StatePair>& state = {});
  size_t done() const { return done_; }
  // The same with a last kernel that writes all the outputs, even those that are stored already.
  ModelPlan finish_as(const std::vector<Tensor>& outputs, const std::vector<std::string>& names);

 private:
  void add_part(const std::vector<Tensor>& tensors, const std::vector<std::string>& names);
  void add_part_for_new(std::vector<Tensor> tensors);
  void compile(Part& part, const std::vector<Tensor>& tensors) const;
  void catch_up();
  OnnxValues placeholders_for(OnnxValues values) const;

  ModelPlan plan_;
  RunState* run_;
  PartOptions options_;
  size_t done_ = 0;
  bool is_speculative_ = false;
  std::unordered_map<Tensor, Tensor> stored_;  // The placeholder of each tensor that has one. It may be itself.
  std::unordered_set<Tensor> inputs_;
  std::unordered_set<Tensor> from_constants_;  // The live tensors that are known not to need storing.
  std::unordered_map<Expr, int64_t> fixed_;
  std::unordered_set<const Node*> sizes_from_data_;
  std::unordered_map<Tensor, Tensor> continued_;  // For an output that is state, its input.
};

// The same values with narrow indices, each from a stage of its own with that name, as a kernel needs its outputs.
std::vector<Tensor> as_kernel_outputs(const std::vector<Tensor>& tensors, const std::vector<std::string>& names);

}  // namespace taut::detail
