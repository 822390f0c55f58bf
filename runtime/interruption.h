// Stopping the compiler early, for a host whose user has pressed Ctrl-C.
#pragma once

#include <atomic>
#include <exception>

namespace taut::detail {

// It is no Error, so that nothing takes it for a refusal and tries another way.
struct Interrupted : std::exception {};

// While one lives, the compiler throws Interrupted on this thread soon after any thread has set the flag.
class Interruptible {
 public:
  [[gnu::visibility("default")]] explicit Interruptible(const std::atomic<bool>* flag);
  Interruptible(const Interruptible&) = delete;
  Interruptible& operator=(const Interruptible&) = delete;
  [[gnu::visibility("default")]] ~Interruptible();

  // This thread's flag, to hand on to the threads that work for it. It may be null.
  static const std::atomic<bool>* flag();

 private:
  const std::atomic<bool>* outer_;
};

[[gnu::visibility("default")]] void stop_if_interrupted();

}  // namespace taut::detail
