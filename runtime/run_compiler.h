// What all the public functions that enter the compiler have in common.
#pragma once

#include <new>
#include <optional>
#include <utility>

#include "runtime/float_settings.h"
#include "runtime/fork.h"
#include "runtime/large_stack.h"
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

}  // namespace taut::detail
