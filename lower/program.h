// What a Program holds.
#pragma once

#include <taut/kernel.h>
#include <taut/target.h>

#include <memory>
#include <string>
#include <vector>

#include "lower/unit.h"
#include "runtime/signature.h"

namespace taut::detail {

struct Parameter {
  BufferRef buffer;
  // Each extent is a constant, which the caller must match, or a variable of its own, which takes the array's extent.
  // The preconditions check those variables against each other.
  std::vector<Expr> shape;
  std::string shape_text;  // As it was defined: "(n, 2 * n)".
  bool is_output = false;

  // What the runtime checks before the kernel starts.
  ArgumentRule rule() const;
};

struct Constant {
  BufferRef buffer;
  Array data;
};

struct LoopProgram {
  Target target;
  bool is_checked = false;
  std::vector<Parameter> parameters = {};
  std::vector<Constant> constants = {};
  std::vector<std::string> stages = {};  // Their names, producers first.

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

  // Of all the code that is compiled.
  int64_t size() const;
};

// Writes a schedule out as loops for a target.
std::shared_ptr<LoopProgram> lower_for(const Target& target, const Schedule& schedule,
                                       const std::vector<Tensor>& arguments, const BuildOptions& options,
                                       Location where);

// Makes the host plan, the units and the labels from the preconditions and the body.
void outline_units(LoopProgram& program, Location where);

// Throws an internal error if a pass has left a variable or a buffer unbound, or a tensor unresolved.
void verify(const LoopProgram& program);

}  // namespace taut::detail
