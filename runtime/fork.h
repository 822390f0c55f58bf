// Staying usable in the child of a fork.
//
// The child has only the thread that forked. A lock that another thread held at that moment stays locked for ever, and
// what it guarded may be half changed. So every lock is taken inside a NoFork, which a fork waits for:
//
//   const NoFork no_fork;
//   const std::scoped_lock lock(mutex_);
//
// That includes the hidden locks of std::call_once, and of libraries such as LLVM. Only the lock that guards the
// initialization of a static variable needs no such line: fork.cc sees to it.
#pragma once

namespace taut::detail {

// While one lives, a fork on any other thread waits. They nest, and only a thread's outermost costs an atomic
// operation.
//
// A fork that waits also holds back each new outermost NoFork, or busy threads could starve it. So make the NoFork
// before taking the lock, and inside it wait neither for the host's code nor for a thread that may make one of its own.
// `parallel_for` may be used inside, because its bodies share the caller's.
class NoFork {
 public:
  [[gnu::visibility("default")]] NoFork() noexcept;
  NoFork(const NoFork&) = delete;
  NoFork& operator=(const NoFork&) = delete;
  [[gnu::visibility("default")]] ~NoFork();

  // Whether this thread is inside one.
  static bool is_active() noexcept;
};

// Puts this thread inside the NoFork of another thread, which waits for it and keeps that NoFork alive meanwhile.
class SharedNoFork {
 public:
  SharedNoFork() noexcept;
  SharedNoFork(const SharedNoFork&) = delete;
  SharedNoFork& operator=(const SharedNoFork&) = delete;
  ~SharedNoFork();
};

}  // namespace taut::detail
