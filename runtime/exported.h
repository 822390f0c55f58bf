// How an exported kernel describes itself to the runtime. Shipped kernels depend on this layout, in which every field
// is one word, and on runtime/abi.h: to change either is to raise TAUT_INTERFACE_VERSION.
#pragma once

#include <dlpack/dlpack.h>

#include <atomic>
#include <cstdint>

#include "runtime/abi.h"

namespace taut::detail {
struct LoadedKernel;
}

#pragma GCC visibility push(default)
extern "C" {

// An ArgumentRule of runtime/signature.h, in C.
struct TautParameter {
  const char* name;
  int64_t type;  // The number of a DType, so those numbers never change.
  int64_t rank;
  const int64_t* shape;
  const char* shape_text;
  int64_t is_output;
};

struct TautExport {
  int64_t version;
  const char* name;
  const char* features;  // Those of runtime/cpu.h that the code may use, with spaces between them.
  TautEntry entry;
  int64_t parameter_count;
  const TautParameter* parameters;
  const TautArray* constants;
  int64_t counted_stages;                           // The stages in a checked kernel's profile, and otherwise 0.
  std::atomic<taut::detail::LoadedKernel*> loaded;  // Null until the first call.
};

// Checks the version, the CPU and the tensors, one per parameter, and then runs the kernel.
int taut_call_export(TautExport* kernel, const DLTensor* const* tensors) noexcept;

// Frees what calls have kept, as the kernel's code is unloaded.
void taut_unload_export(TautExport* kernel) noexcept;
}
#pragma GCC visibility pop
