// The machine code of an exported kernel.
#pragma once

#include <string>

#include "codegen/cpu/export_link.h"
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

struct ExportedProgram {
  std::shared_ptr<const LoopProgram> dense;
  std::vector<StridedProgram> variants;
  ExportLink link;
};

// Its global symbols are `function`, which takes `parameter_count` DLTensor*, and the same with "_with" at its end.
ObjectFile export_object(const std::string& function, size_t parameter_count,
                         const std::vector<ExportedProgram>& programs, const PortableMachine& machine, Location where);

}  // namespace taut::detail
