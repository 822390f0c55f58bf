// The machine code of an exported kernel.
#pragma once

#include <string>

#include "codegen/cpu/machine.h"
#include "lower/program.h"

namespace taut::detail {

struct ObjectFile {
  std::string bytes;
  bool calls_host = false;  // Through call_extern.
};

// A program for arguments that are not all dense.
struct StridedProgram {
  std::vector<ArrayLayout> layouts;
  std::shared_ptr<const LoopProgram> program;
};

// Its global symbols are `function`, which takes a DLTensor* per parameter, and the same with "_with" at its end.
ObjectFile export_object(const std::string& function, const LoopProgram& program,
                         const std::vector<StridedProgram>& variants, const PortableMachine& machine, Location where);

}  // namespace taut::detail
