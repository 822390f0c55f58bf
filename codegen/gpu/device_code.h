// From the units of a program for a GPU to their code.
#pragma once

#include "codegen/cpu/backend.h"
#include "codegen/cpu/object_cache.h"
#include "lower/program.h"

namespace taut::detail {

// PTX for CUDA. For the simulated device, an object file in which the unit's symbol is a TautSimulatedCode.
std::string device_code_of(const Unit& unit, const LoopProgram& program, const std::optional<ObjectCache>& cache);

// All the units in one module, for people to read.
std::unique_ptr<Translation> gpu_translation_of(const LoopProgram& program);

}  // namespace taut::detail
