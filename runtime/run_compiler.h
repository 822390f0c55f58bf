// What all the public functions that enter the compiler have in common.
#pragma once

#include <algorithm>
#include <atomic>
#include <new>
#include <optional>
#include <utility>
#include <vector>

#include "runtime/float_settings.h"
#include "runtime/fork.h"
#include "runtime/interruption.h"
#include "runtime/large_stack.h"
#include "runtime/parallel.h"
#include "runtime/refuse.h"

namespace taut::detail {

inline constexpr const char* out_of_memory_hint = "raise the limit on this process's memory, or unroll and inline less";

// Runs a step of the compiler, and gives its result. Steps may nest.
//
// - A fork waits for it, because LLVM has locks of its own.
// - It folds constants and compares costs with the default floating-point settings.
// - It has a large stack, whatever the caller has.
// - Running out of memory is an Error.
template <class Step>
auto run_compiler(Location where, const Step& step) try {
  const NoFork no_fork;
  const DefaultFloatSettings default_floats;
  std::optional<decltype(step())> result;
  call_on_large_stack([&] { result.emplace(step()); });
  return std::move(*result);  // NOLINT(bugprone-unchecked-optional-access): the step has returned.
} catch (const std::bad_alloc&) {
  refuse(where, {.cause = "out of memory while compiling", .hint = out_of_memory_hint});
}

// Within such a step, calls `task` with each number below `count`. Each thread takes the next one when it is free. If
// several throw, the caller gets the exception of the lowest, as it would from one thread.
template <class Task>
void run_compiler_tasks(size_t count, int threads, const Task& task) {
  std::vector<std::exception_ptr> failures(count);
  std::atomic<size_t> next = 0;
  const auto work = [&, flag = Interruptible::flag()] {
    const Interruptible interruptible(flag);
    for (size_t k = next++; k < count; k = next++) {
      try {
        task(k);
      } catch (...) {
        failures[k] = std::current_exception();
        next = count;
      }
    }
  };
  threads = static_cast<int>(std::min<size_t>(threads, count));
  parallel_for(0, threads, threads, [&](int64_t /*begin*/, int64_t /*end*/) { call_on_large_stack(work); });
  for (const std::exception_ptr& failure : failures) {
    if (failure) std::rethrow_exception(failure);
  }
}

}  // namespace taut::detail
