// The state behind the C interface of runtime/abi.h.
#pragma once

#include <taut/gpu.h>

#include <atomic>
#include <cstdarg>
#include <cstdint>
#include <exception>
#include <map>
#include <mutex>
#include <new>
#include <span>
#include <string>
#include <vector>

#include "runtime/abi.h"
#include "runtime/gpu/loaded.h"
#include "runtime/refuse.h"
#include "runtime/routine.h"
#include "runtime/scratch.h"

namespace taut::detail {

struct StageCounters {
  std::atomic<int64_t> evaluations = 0, nanoseconds = 0, operations = 0, bytes = 0;
  AccessCounts accesses;  // Under KernelState::counting.
};

class DeviceCall;

// What all the calls of one kernel share.
struct KernelState {
  int max_threads = 1;
  std::vector<Routine> routines;
  std::vector<const Failure*> failures;
  std::vector<StageCounters> counters;
  std::mutex counting;
  ScratchPool scratch;
  LoadedOnGpus on_gpus;
};

struct RuntimeFunction {
  const char* name;
  void* address;
};

// The details of taut_fail, as text.
std::vector<std::string> details_in(const char* kinds, va_list numbers);

// The functions of runtime/abi.h, for a linker in this process.
std::span<const RuntimeFunction> runtime_functions();

}  // namespace taut::detail

struct TautCall {
  taut::detail::KernelState& kernel;
  std::atomic<bool> failed = false;
  // Written by the thread that set `failed`, and read once all threads are done. Either `failure` is the reason, or
  // `check` is, with these details.
  std::string failure = {};
  const taut::detail::Failure* check = nullptr;
  std::vector<std::string> details = {};
  taut::detail::DeviceCall* device = nullptr;  // Unless it runs on the CPU.

  // If this is the first failure, `record` writes its reason. Should that run out of memory, the reason says so.
  template <class Record>
  void fail(const Record& record) noexcept {
    try {
      if (!failed.exchange(true)) record();
    } catch (const std::bad_alloc&) {
      failure = "out of memory";  // Short enough for a string to hold in place.
    }
    abandon_routines();
  }
  // A thread that learns of a failure is about to release its memory, which no transfer may still be writing then.
  TautStatus status() {
    if (!failed) return 0;
    abandon_routines();
    return 1;
  }
  void abandon_routines() noexcept {
    for (const taut::detail::Routine& routine : kernel.routines) {
      if (routine.abandon) routine.abandon(*this);
    }
  }
  // Throws the Error of a call that has failed.
  [[noreturn]] void raise(taut::Location caller) const;

  // Turns an exception into a failure of the call.
  template <class Action>
  TautStatus contain_exceptions(const char* kind, const std::string& name, const Action& action) {
    try {
      action();
    } catch (const std::exception& error) {
      fail([&] { failure = kind + name + " failed: " + error.what(); });
    } catch (...) {
      fail([&] { failure = kind + name + " threw something that is not a std::exception"; });
    }
    return status();
  }
};
