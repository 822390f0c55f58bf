// How an exported kernel describes itself to the runtime. Shipped kernels depend on this layout, in which every field
// is one word, and on runtime/abi.h: to change either is to raise TAUT_INTERFACE_VERSION.
#pragma once

#include <taut/call.h>

#include <atomic>
#include <cstdint>
#include <exception>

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

// The rest of an ArgumentRule.
struct TautParameterUse {
  int64_t follows_from_inputs;
  int64_t in_place_with;  // Or -1.
};

// The kernel's code for arrays that are not all dense.
struct TautVariant {
  TautEntry entry;
  const int64_t* layouts;  // The number of a ArrayLayout for each parameter.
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

  // A description of version 1 ends here, and its entry is a TautEntryOfVersion1.
  int64_t device;  // DLPack's number of the kind that it runs on.
  const TautParameterUse* uses;
  int64_t variant_count;
  const TautVariant* variants;  // The fastest first. The last takes all that any takes.
};

// Checks the version, the CPU and the tensors, one per parameter, and then runs the kernel.
int taut_call_export(TautExport* kernel, const DLTensor* const* tensors) noexcept;

// The same for any kinds of argument, since version 2. `options` may be null.
int taut_call_export_with(TautExport* kernel, const TautArgument* arguments, int64_t count,
                          const TautCallOptions* options) noexcept;

// One kernel of a chain.
struct TautLink {
  TautExport* kernel;
  const int64_t* slots;  // Where the tensor of each parameter is kept. The first slots are the caller's arguments.
  int64_t gives_size;    // Its last parameter is an i64 scalar n, and that slot then gets a u8 tensor of shape (n, 0).
};

// Kernels that run in turn, where shapes come from data. Only the last writes the caller's outputs.
struct TautChain {
  int64_t parameter_count;
  int64_t link_count;
  const TautLink* links;
};

int taut_call_chain(const TautChain* chain, const DLTensor* const* tensors) noexcept;
int taut_call_chain_with(const TautChain* chain, const TautArgument* arguments, int64_t count,
                         const TautCallOptions* options) noexcept;

// Frees what calls have kept, as the kernel's code is unloaded.
void taut_unload_export(TautExport* kernel) noexcept;
}
#pragma GCC visibility pop

namespace taut::detail {

// Sets the text of taut_last_error().
int status_of_failure(const TautExport& kernel, const std::exception& error) noexcept;

}  // namespace taut::detail
