// What all the public functions that enter the compiler have in common.
#pragma once

#include <taut/kernel.h>

#include <new>

#include "runtime/float_settings.h"
#include "runtime/fork.h"
#include "runtime/refuse.h"

namespace taut::detail {

// Runs a step of the compiler. A fork waits for it, because LLVM has locks of its own; constants are folded with the
// default floating-point settings; and running out of memory is an Error.
template <class Step>
auto run_compiler(Location where, const Step& step) try {
  const NoFork no_fork;
  const DefaultFloatSettings default_floats;
  return step();
} catch (const std::bad_alloc&) {
  refuse(where, {.cause = "out of memory while compiling",
                 .hint = "raise the limit on this process's memory, or unroll and inline less"});
}

// The second half of `build`.
Kernel compile(const Program& program, Location where = Location::current());

}  // namespace taut::detail
