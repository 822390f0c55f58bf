// The instructions that a warp's threads run together, as NVIDIA's manual of PTX defines them.
#pragma once

#include <array>

#include "runtime/limits.h"
#include "runtime/simulator/abi.h"

namespace taut::detail {

using WarpRegisters = std::array<decltype(TautThread::registers), warp_threads>;

// How many threads, from the first on, name 16 bytes to load. Their registers must hold those bytes instead.
int rows_loaded_by(ThreadStop call);

// From each thread's operands to its results.
WarpRegisters run_warp_call(ThreadStop call, const WarpRegisters& given);

}  // namespace taut::detail
