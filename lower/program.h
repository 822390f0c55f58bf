// What a Program holds.
#pragma once

#include <taut/kernel.h>
#include <taut/target.h>

#include <memory>
#include <optional>
#include <string>
#include <unordered_set>
#include <vector>

#include "lower/gpu/architecture.h"
#include "lower/unit.h"
#include "runtime/routine.h"
#include "runtime/signature.h"

namespace taut::detail {

struct Parameter {
  BufferRef buffer;
  // Each extent is a constant, which the caller must match, or a variable of its own, which takes the array's extent.
  // The preconditions check those variables against each other.
  std::vector<Expr> shape;
  std::string shape_text;  // As it was defined: "(n, 2 * n)".
  bool is_output = false;
  std::optional<std::vector<Expr>> shape_from_inputs = {};  // Of an output, if they have all its sizes.
  std::optional<size_t> in_place_with = {};                 // As in an ArgumentRule.
  Device device = Device::cpu;                              // Likewise.

  // What the `shape` of its TautArray holds. Each variable among these takes its value from there.
  std::vector<Expr> words() const;
  // What the runtime checks before the kernel starts.
  ArgumentRule rule() const;
};

struct Constant {
  BufferRef buffer;
  Array data;
};

// All that a program is lowered from.
struct ProgramSource {
  std::shared_ptr<const ScheduleData> schedule;
  std::vector<Tensor> arguments;
  BuildOptions options;
};

struct ProgramStage {
  std::string name;
  Location where;
  bool reduces;
};

struct LoopProgram {
  Target target;
  bool is_checked = false;
  GpuArchitecture gpu = {};
  bool is_only_sampled = false;  // As in SimulationSettings.
  bool is_trial = false;         // Of a search. It is profiled, but `perf` is not told of it.
  std::vector<Parameter> parameters = {};
  std::vector<Constant> constants = {};
  std::vector<ProgramStage> stages = {};  // Producers first.
  std::vector<Routine> routines = {};     // What each CallRoutine runs.
  ProgramSource source = {};              // Kept, so that it can be lowered again for other layouts.

  // Checks of the sizes. They run before anything is allocated, and make sure that no buffer exceeds max_buffer_bytes.
  Stmt preconditions = {};
  // Where this is false every output is empty, and the body is skipped.
  Expr has_work = boolean(true);
  // All the loops in one piece, as the passes leave them and as they are printed.
  Stmt body = {};

  // The same loops, cut up by `outline_units`. After the preconditions, the host plan takes memory and calls units.
  Unit host = {};
  std::vector<std::shared_ptr<const Unit>> units = {};  // No two have one hash. Each comes after those that it calls.
  std::vector<Label> labels = {};                       // Those of the host plan, and so of every call.
  std::vector<std::pair<int, Location>> timed_stages = {};  // Those that the host plan of a profiled program times.

  // Of all the code that is compiled.
  int64_t size() const;
};

// Writes a schedule out as loops for a target, and for arguments with these layouts. With none, all are dense.
std::shared_ptr<LoopProgram> lower_for(const Target& target, const ProgramSource& source,
                                       const std::vector<ArrayLayout>& layouts, Location where);

// Makes the host plan, the units and the labels from the preconditions and the body.
void outline_units(LoopProgram& program, Location where);

// Throws an internal error if a pass has left a variable or a buffer unbound, or a tensor unresolved.
class Verifier {
 public:
  // Verifies the whole program.
  explicit Verifier(const LoopProgram& program);
  // And then a new form of its body, or of one of the statements at its root.
  void operator()(const Stmt& stmt) const;

 private:
  std::unordered_set<const void*> given_;
};

}  // namespace taut::detail
