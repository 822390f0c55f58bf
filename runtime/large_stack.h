// The compiler's passes recurse through nested loops, and LLVM and isl recurse too. But a host may call them on a
// thread with 128 KiB of stack, or on a fiber with less.
#pragma once

#include <functional>

namespace taut::detail {

// Calls `function` on this thread, with at least 4 MiB of stack. If the present one has less left, it switches to a new
// one for the call. Throws what the function throws, or std::bad_alloc if there is no memory for a stack.
void call_on_large_stack(const std::function<void()>& function);

}  // namespace taut::detail
