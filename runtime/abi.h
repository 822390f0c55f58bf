// All that compiled code knows of the world outside it: a C interface, which no exception crosses.
#pragma once

#include <cstdint>

extern "C" {

// One call of a kernel, shared by the threads that work on it.
struct TautCall;

// Data of a type and rank that both sides know. It is dense and row-major, unless both know it to be strided. Then
// `data` is its lowest address, and after the extents come the strides, the offset of the first element, and the number
// of elements from the lowest address to the highest.
struct TautArray {
  void* data;
  const int64_t* shape;
};

// 0, or else the call has failed and holds the reason.
using TautStatus = int32_t;

// A kernel. The arguments have the types, ranks and constant extents that it was compiled for.
//
// With `shapes`, which has room for the extents of all the outputs, it touches no data. It writes the symbolic extents
// that follow from the inputs there, and then only checks the arguments' extents, which may point into `shapes`.
using TautEntry = TautStatus (*)(TautCall* call, const TautArray* arguments, const TautArray* constants,
                                 int64_t* shapes);
using TautEntryOfVersion1 = TautStatus (*)(TautCall* call, const TautArray* arguments, const TautArray* constants);

// One kernel of a GPU. Its arguments are words: a place for the record of a failure, the address of its labels, its
// variables and its buffers. For the simulated device, the size and the name of each buffer follow.
struct TautLaunch {
  const void* code;  // Its PTX, or a TautSimulatedCode.
  const char* entry;
  const char* stage;
  int64_t threads, shared_bytes;
  int64_t variable_count, buffer_count;
  int64_t may_fail;
};

// Some iterations of a parallel loop.
using TautTask = TautStatus (*)(TautCall* call, void* closure, int64_t begin, int64_t end);

#pragma GCC visibility push(default)

// Runs each iteration once, unless one fails.
TautStatus taut_parallel_for(TautCall* call, TautTask task, void* closure, int64_t begin, int64_t end) noexcept;

// Memory for the named buffer. Gives null, which may be released too, after failing the call.
void* taut_acquire_scratch(TautCall* call, int64_t bytes, int64_t alignment, const char* name) noexcept;
void taut_release_scratch(TautCall* call, void* memory) noexcept;

// Fails the call, unless it has failed already. Each {} in the message stands for the next detail, and {{ and }} for
// braces. `kinds` has a letter for each detail: 'i' for an int64_t, 'u' for a uint64_t.
void taut_fail(TautCall* call, const char* message, const char* kinds, ...) noexcept;

// For a kernel that runs on a GPU, whose scratch is that device's memory. The first gives the device's copy of a
// constant, or null after failing the call. The last waits for all launches so far, and fails if one of them did.
void* taut_constant_on_device(TautCall* call, const void* data, int64_t bytes) noexcept;
TautStatus taut_launch(TautCall* call, const TautLaunch* kernel, int64_t blocks, const int64_t* words) noexcept;
TautStatus taut_read_device(TautCall* call, void* to, const void* from, int64_t bytes) noexcept;

// The profile of a checked kernel. `start` is an earlier result of taut_now.
int64_t taut_now() noexcept;
void taut_add_time(TautCall* call, int64_t stage, int64_t start) noexcept;
void taut_add_evaluations(TautCall* call, int64_t stage, int64_t count) noexcept;

#pragma GCC visibility pop

// No exported kernel calls the rest.

// As taut_fail, for a failure that the kernel keeps with its place, cause, state and hint apart.
void taut_fail_by_number(TautCall* call, int64_t failure, const char* kinds, ...) noexcept;

// For the profile of a kernel that is built to keep one.
void taut_add_work(TautCall* call, int64_t stage, int64_t operations, int64_t bytes) noexcept;

// Tells the simulated device that this memory holds nothing yet.
TautStatus taut_forget_contents(TautCall* call, const void* data, int64_t bytes) noexcept;

// Runs C++ code on windows of buffers. Each window is its address, its extents and then its strides, a word for each.
TautStatus taut_run_routine(TautCall* call, int64_t routine, const int64_t* windows) noexcept;
}
