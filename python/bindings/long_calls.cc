// Python runs a signal's handler only on its main thread, and only with the GIL. The compiler cannot stop to take the
// GIL: a thread that forks holds it, and waits for the compiler. So the work gets a thread, and the caller watches.
#include "python/bindings/long_calls.h"

#include <unistd.h>

#include <chrono>
#include <future>
#include <list>

#include "runtime/interruption.h"

namespace taut::python {
namespace {

constexpr std::chrono::milliseconds between_looks_for_signals(20);

struct Job {
  std::atomic<bool> is_unwanted = false;
  std::future<void> done;
  pid_t process = getpid();  // The child of a fork has the job, but not its thread.

  bool ends_within(std::chrono::milliseconds time) const { return done.wait_for(time) != std::future_status::timeout; }
};

// Those that have a caller, and those that have lost theirs and may still run. The GIL guards the list. At exit they
// must end first, or LLVM's globals would be destroyed under them.
std::list<Job>& jobs() {
  static std::list<Job>& all = *[] {
    Py_AtExit([] {
      for (Job& job : jobs()) job.is_unwanted = true;
      for (const Job& job : jobs()) {
        while (job.process == getpid() && !job.ends_within(between_looks_for_signals)) continue;
      }
    });
    return new std::list<Job>;
  }();
  return all;
}

bool ends_soon(const Job& job) {
  const WithoutGil released;
  if (!job.ends_within(between_looks_for_signals)) return false;
  job.done.wait();  // If the system had no thread to give, the work runs here.
  return true;
}

}  // namespace

// While Python exits, it ends a daemon thread that asks for the GIL by unwinding its stack, which C++ does not allow in
// a destructor. So that thread sleeps instead.
WithoutGil::~WithoutGil() {
  try {
    PyEval_RestoreThread(state_);
  } catch (...) {
    while (true) pause();
  }
}

void run_interruptibly(std::function<void()> work) {
  jobs().remove_if([](const Job& job) { return job.is_unwanted && job.process == getpid() && job.ends_within({}); });
  const auto job = jobs().emplace(jobs().end());
  job->done = std::async([work = std::move(work), flag = &job->is_unwanted] {
    const detail::Interruptible interruptible(flag);
    work();
  });
  while (!ends_soon(*job)) {
    if (PyErr_CheckSignals() == 0) continue;
    job->is_unwanted = true;
    throw nanobind::python_error();
  }
  std::future<void> done = std::move(job->done);
  jobs().erase(job);
  done.get();
}

}  // namespace taut::python
