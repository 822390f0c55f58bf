// What the function NAME_run_with of an exported kernel takes, in C. docs/export.md shows it at work.
#pragma once

#include <dlpack/dlpack.h>
#include <taut/runtime.h>

struct DLManagedTensorVersioned;  // <dlpack/dlpack.h> has it since version 1.0.

// NOLINTBEGIN(modernize-*): this is C.

/// The kinds of a TautArgument.
enum {
  TAUT_TENSOR = 1,
  TAUT_VERSIONED_TENSOR = 2,
  TAUT_INTEGER = 3,
  TAUT_UNSIGNED = 4,
  TAUT_REAL = 5,
  TAUT_NEW_OUTPUT = 6
};

/// One argument of a call. The functions below make each kind.
typedef struct TautArgument {
  int64_t kind;
  union {
    const DLTensor* tensor;
    const struct DLManagedTensorVersioned* versioned;
    int64_t integer;
    uint64_t unsigned_integer;
    double real;
  } as;
} TautArgument;

/// An output that TautCallOptions::allocate is to make.
static inline TautArgument taut_new_output(void) {
  const TautArgument argument = {TAUT_NEW_OUTPUT, {0}};
  return argument;
}

static inline TautArgument taut_tensor(const DLTensor* tensor) {
  const TautArgument argument = {TAUT_TENSOR, {tensor}};
  return argument;
}

/// It stays the caller's. If it is read-only, it is refused as an output.
static inline TautArgument taut_versioned_tensor(const struct DLManagedTensorVersioned* tensor) {
  TautArgument argument = {TAUT_VERSIONED_TENSOR, {0}};
  argument.as.versioned = tensor;
  return argument;
}

/// Plain numbers, for an input of shape ().
static inline TautArgument taut_integer(int64_t value) {
  TautArgument argument = {TAUT_INTEGER, {0}};
  argument.as.integer = value;
  return argument;
}

static inline TautArgument taut_unsigned(uint64_t value) {
  TautArgument argument = {TAUT_UNSIGNED, {0}};
  argument.as.unsigned_integer = value;
  return argument;
}

static inline TautArgument taut_real(double value) {
  TautArgument argument = {TAUT_REAL, {0}};
  argument.as.real = value;
  return argument;
}

/// Gives memory to the output at this position among the arguments. The tensor has its device, type and shape, and the
/// shape is valid until the kernel returns. Set its data, and maybe its strides and byte_offset, and return 0. Anything
/// else fails the call. The memory is the host's, also after a failure.
typedef int (*TautAllocate)(void* host, int64_t position, DLTensor* tensor);

/// All but `version` may be 0. Later versions add fields at the end.
typedef struct TautCallOptions {
  /// TAUT_INTERFACE_VERSION.
  int64_t version;
  /// Where the kernel is to run, and on which of that device's streams. A kernel for a CPU takes no stream.
  DLDevice device;
  void* stream;
  /// Is called with `host` for each taut_new_output(), in order and on the calling thread.
  TautAllocate allocate;
  void* host;
  /// If it is not 0, `allocate` is only told the shapes. It need give no memory, and nothing is computed.
  int64_t only_shapes;
} TautCallOptions;

// NOLINTEND(modernize-*)
