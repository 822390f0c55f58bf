// A model as steps that run one after another. Most models are one kernel. This one is cut where a size comes from
// data:
//
//   y = NonZero(Relu(x))    Part            r = relu(x), and count = the sum of r != 0
//                           SizeFromData    n = count
//                           Part            y, of shape (rank, n), from r
//
// A plan that was made during a run holds only as long as its guards do.
#pragma once

#include <taut/kernel.h>
#include <taut/session.h>

#include <functional>
#include <unordered_map>
#include <variant>
#include <vector>

#include "graph/known_elements.h"
#include "graph/size_values.h"
#include "onnx/value.h"

namespace taut::detail {

using importer::Data;

// None, one, or those of a sequence.
std::vector<Array> arrays_in(const Data& data);
// A value of the same kind, with a tensor for each array. That gets the array's number too.
OnnxValue placeholders_like(const Data& data, const std::function<Tensor(size_t, const Array&)>& placeholder_for);

// An input of a model, and the output that stands for it in the next run, by their numbers.
struct StatePair {
  size_t input, output;
};

// For an array that can grow in place, the longer one that it is the start of.
using Rooms = std::unordered_map<Array, Array>;

// What one run has so far.
struct RunState {
  Rooms rooms;
  std::unordered_map<Tensor, Array> arrays;  // By placeholder. All are dense but those in `rooms`.
  SizeValues sizes;

  // Gives placeholders their arrays, and the sizes in their shapes their values. False if they do not fit.
  bool bind(const OnnxValues& placeholders, const std::vector<Data>& data);
  std::vector<Data> data_of(const OnnxValues& placeholders) const;
  Expr element(const DataElement& stored) const { return number_at(arrays.at(stored.tensor), stored.position); }
};

// An output of a part that continues one of its inputs along an axis, in the same memory.
struct Append {
  size_t input, output;
  int64_t axis;
};

struct Part {
  std::vector<Tensor> inputs;    // Of the model, or stored by an earlier part.
  std::vector<Tensor> carriers;  // An empty input of shape (size, 0) for each size that no other input has.
  std::vector<Tensor> outputs;
  std::vector<Tensor> stored;  // The placeholder that stands for each output from then on.
  std::vector<Append> appends = {};
  Kernel kernel = {};
  Device device = Device::cpu;
};

// A guard too: the element must be one that a size can be.
struct SizeFromData {
  Expr size;
  DataElement element;
};

// These two say whether the rest of the plan holds.
struct PlanGuard {
  std::function<bool(const RunState&)> holds;
};
struct HostStep {
  std::function<bool(RunState&)> run;
};

using PlanStep = std::variant<Part, SizeFromData, PlanGuard, HostStep>;

// False if the plan does not hold for this run.
bool run_step(const PlanStep& step, RunState& state);

// How much of the present run a plan takes for granted. The more it does, the more often its guards fail.
enum class Assumes : uint8_t {
  little,  // Each integer from data that can be a size becomes one.
  inputs,  // But those that the inputs hold are constants.
  all,     // All are constants, and no branch that is not taken is compiled. Whatever a model does can be planned so.
};

struct ModelPlan {
  OnnxValues inputs;  // Placeholders, like the outputs.
  Assumes assumes = Assumes::little;
  std::vector<PlanStep> steps = {};
  OnnxValues outputs = {};
  // It has no sizes and does not speculate. So if it fails, any other plan would.
  bool is_exact = false;
};

}  // namespace taut::detail
