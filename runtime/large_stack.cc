// A new thread would have a new stack too. But the system may have no thread to give, and the call would leave behind
// what belongs to the caller's: its NoFork, its floating-point settings and its thread-local variables.
#include "runtime/large_stack.h"

#include <pthread.h>
#include <sys/mman.h>
#include <ucontext.h>

#include <cstdint>
#include <exception>
#include <new>
#include <utility>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/common_interface_defs.h>
#endif

namespace taut::detail {
namespace {

constexpr size_t enough_stack_bytes = size_t{4} << 20;
constexpr size_t new_stack_bytes = size_t{8} << 20;  // Only the pages in use take memory.
constexpr size_t guard_bytes = size_t{1} << 20;

// A stack grows down, from lowest + bytes.
struct StackRange {
  const void* lowest = nullptr;
  size_t bytes = 0;
};

// Empty if the system does not tell.
StackRange stack_of_this_thread() {
  pthread_attr_t attributes;
  if (pthread_getattr_np(pthread_self(), &attributes) != 0) return {};
  void* lowest = nullptr;
  size_t bytes = 0;
  pthread_attr_getstack(&attributes, &lowest, &bytes);
  pthread_attr_destroy(&attributes);
  return {.lowest = lowest, .bytes = bytes};
}

// The thread's own, or the one that it has switched to. It is kept, because for a process's first thread the system
// reads it from a file.
StackRange& known_stack() {
  thread_local StackRange stack = stack_of_this_thread();
  return stack;
}

// A frame outside the known stack is on a fiber of the host's, whose size nobody can tell.
bool has_enough_stack() {
  const StackRange& stack = known_stack();
  const auto frame = reinterpret_cast<uintptr_t>(__builtin_frame_address(0));
  const auto lowest = reinterpret_cast<uintptr_t>(stack.lowest);
  return frame >= lowest + enough_stack_bytes && frame < lowest + stack.bytes;
}

// The memory of a stack, with a guard below it on which an overflow faults.
class MappedStack {
 public:
  MappedStack() {
    if (memory_ == MAP_FAILED) throw std::bad_alloc();
    if (mprotect(lowest(), new_stack_bytes, PROT_READ | PROT_WRITE) == 0) return;
    munmap(memory_, all_bytes);
    throw std::bad_alloc();
  }
  MappedStack(const MappedStack&) = delete;
  MappedStack& operator=(const MappedStack&) = delete;
  ~MappedStack() { munmap(memory_, all_bytes); }

  void* lowest() const { return static_cast<char*>(memory_) + guard_bytes; }

 private:
  static constexpr size_t all_bytes = guard_bytes + new_stack_bytes;
  void* memory_ = mmap(nullptr, all_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
};

// AddressSanitizer must be told before and after each switch. `saved` keeps its records of a stack that is come back
// to, and is null for one that is new or finished.
#ifdef __SANITIZE_ADDRESS__
void announce_switch(void** saved, StackRange to) { __sanitizer_start_switch_fiber(saved, to.lowest, to.bytes); }
void confirm_switch(void* saved, StackRange& from) {
  __sanitizer_finish_switch_fiber(saved, &from.lowest, &from.bytes);
}
#else
void announce_switch(void** /*saved*/, StackRange /*to*/) {}
void confirm_switch(void* /*saved*/, StackRange& /*from*/) {}
#endif

struct SwitchedCall {
  const std::function<void()>& function;
  std::exception_ptr exception = {};
};
thread_local SwitchedCall* starting_call = nullptr;  // makecontext can pass no pointer.

// The first frame of the new stack. No exception can unwind past it.
void make_switched_call() {
  StackRange callers;
  confirm_switch(nullptr, callers);
  SwitchedCall& call = *starting_call;
  try {
    call.function();
  } catch (...) {
    call.exception = std::current_exception();
  }
  announce_switch(nullptr, callers);
}

}  // namespace

void call_on_large_stack(const std::function<void()>& function) {
  if (has_enough_stack()) return function();

  const MappedStack memory;
  StackRange large{.lowest = memory.lowest(), .bytes = new_stack_bytes};
  ucontext_t caller, callee;
  getcontext(&callee);
  callee.uc_stack = {.ss_sp = memory.lowest(), .ss_flags = 0, .ss_size = new_stack_bytes};
  callee.uc_link = &caller;
  makecontext(&callee, make_switched_call, 0);

  SwitchedCall call{function};
  starting_call = &call;
  const StackRange previous = std::exchange(known_stack(), large);
  void* saved = nullptr;
  announce_switch(&saved, large);
  swapcontext(&caller, &callee);
  confirm_switch(saved, large);
  known_stack() = previous;
  starting_call = nullptr;
  if (call.exception) std::rethrow_exception(call.exception);
}

}  // namespace taut::detail
