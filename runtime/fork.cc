// One readers-writer lock stands for all the others: each NoFork is a reader, and a fork is the writer. Since a fork
// takes no second lock, there is no order of locks to get wrong.
#include "runtime/fork.h"

#include <pthread.h>

#include <cstdint>

namespace taut::detail {
namespace {

constexpr pthread_rwlock_t open_gate = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
pthread_rwlock_t gate = open_gate;

thread_local int nesting = 0;

void hold_off_forks() {
  if (nesting++ == 0) pthread_rwlock_rdlock(&gate);
}

void allow_forks() {
  if (--nesting == 0) pthread_rwlock_unlock(&gate);
}

// The forking thread counts as being inside, so that the host's own fork handlers may use Taut.
void before_fork() {
  if (nesting++ == 0) pthread_rwlock_wrlock(&gate);
}

// The lock still counts the threads that were waiting for it in the parent, so it is made anew.
void after_fork_in_child() {
  if (--nesting == 0) gate = open_gate;
}

[[gnu::constructor]] void watch_for_forks() { pthread_atfork(before_fork, allow_forks, after_fork_in_child); }

}  // namespace

NoFork::NoFork() noexcept { hold_off_forks(); }
NoFork::~NoFork() { allow_forks(); }
bool NoFork::is_active() noexcept { return nesting > 0; }

SharedNoFork::SharedNoFork() noexcept { ++nesting; }
SharedNoFork::~SharedNoFork() { --nesting; }

}  // namespace taut::detail

// The compiler brackets the initialization of a function's static variable with calls that take and release a lock.
// cmake/runtime.cmake has the linker send Taut's own such calls here, so that each initialization is inside a NoFork.
extern "C" {

int __real___cxa_guard_acquire(int64_t* guard);
void __real___cxa_guard_release(int64_t* guard);
void __real___cxa_guard_abort(int64_t* guard);

int __wrap___cxa_guard_acquire(int64_t* guard) {
  taut::detail::hold_off_forks();
  const int must_initialize = __real___cxa_guard_acquire(guard);
  if (must_initialize == 0) taut::detail::allow_forks();
  return must_initialize;
}

void __wrap___cxa_guard_release(int64_t* guard) {
  __real___cxa_guard_release(guard);
  taut::detail::allow_forks();
}

void __wrap___cxa_guard_abort(int64_t* guard) {
  __real___cxa_guard_abort(guard);
  taut::detail::allow_forks();
}
}
