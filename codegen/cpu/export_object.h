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

// Its one global symbol is `function`, which takes a DLTensor* per parameter.
ObjectFile export_object(const std::string& function, const LoopProgram& program, const PortableMachine& machine,
                         Location where);

}  // namespace taut::detail
