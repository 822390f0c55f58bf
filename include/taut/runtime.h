// The runtime library that exported kernels need, in C. Link taut::runtime. docs/export.md shows it at work.
// libtaut holds the same functions, so that a hook set here also serves the kernels of `build`.
#pragma once

#include <stdint.h>

/// The version of the interface between kernels, the runtime and their host. A runtime takes the kernels of its own
/// version and of all before it.
#define TAUT_INTERFACE_VERSION 2

#pragma GCC visibility push(default)
#ifdef __cplusplus
extern "C" {
#endif

/// What an exported kernel returns.
enum {
  TAUT_OK = 0,
  /// The tensors were refused, or the kernel failed on their values. The outputs are unspecified.
  TAUT_FAILED = 1,
  /// The kernel needs a newer CPU, another device or a newer runtime. Nothing was read or written.
  TAUT_UNSUPPORTED = 2
};

/// The TAUT_INTERFACE_VERSION of the runtime that is loaded.
int taut_interface_version(void);

/// Why this thread's last failed call of an exported kernel failed, or "" if none has. Valid until the next fails.
const char* taut_last_error(void);

// NOLINTBEGIN(modernize-use-using)

/// Runs the iterations of a parallel loop from `begin` up to but without `end`.
typedef void (*TautLoopBody)(void* closure, int64_t begin, int64_t end);

/// Calls `body` with `closure` on ranges that cover [begin, end) once, in any order and on any threads, and returns
/// when all have returned. A body may call the hook again, for a loop inside it.
typedef void (*TautParallelFor)(void* host, int64_t begin, int64_t end, TautLoopBody body, void* closure);

// NOLINTEND(modernize-use-using)

/// Sends every parallel loop that starts from now on to `hook`, with `host` as its first argument. A null hook brings
/// back Taut's own threads. The child of a fork keeps the hook.
void taut_set_parallel_for(TautParallelFor hook, void* host);

#ifdef __cplusplus
}
#endif
#pragma GCC visibility pop
