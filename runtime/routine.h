// C++ code that a kernel calls on windows of its buffers: an extern stage, an intrinsic, or one end of a transfer.
#pragma once

#include <taut/accelerator.h>

#include <functional>
#include <string>
#include <vector>

#include "runtime/abi.h"

namespace taut::detail {

struct Routine {
  struct Operand {
    DType type;
    size_t rank;
  };

  std::string name;  // As errors say it: "the extern stage sort".
  // Takes the inputs followed by the outputs.
  std::function<void(TautCall& call, std::vector<BufferWindow>& operands)> run;
  // If set, ends what `run` has left going on for a call that has failed, before that call's memory is released.
  std::function<void(TautCall& call)> abandon = {};
  std::vector<Operand> operands = {};
};

// The windows must be whole arrays.
Routine extern_routine(const std::string& stage, ExternFunction function, size_t inputs);

Routine intrinsic_routine(const std::string& intrinsic, IntrinsicFunction function);

// Takes two dense tiles of f64 or i64: what an intrinsic's definition gives, and what its function gave.
Routine comparing_routine(const std::string& intrinsic, const std::string& stage, DType type, double tolerance);

}  // namespace taut::detail
