// Python runs a signal's handler only on its main thread, and only with the GIL. The compiler cannot stop to take the
// GIL: a thread that forks holds it, and waits for the compiler. So the work gets a thread, and the main one watches.
#include "python/bindings/long_calls.h"

#include <unistd.h>

#include <chrono>
#include <future>
#include <thread>

#include "python/bindings/conversions.h"
#include "runtime/interruption.h"

namespace taut::python {
namespace {

constexpr std::chrono::milliseconds between_looks_for_signals(20);

// The process must not end while the compiler runs, since LLVM's globals would be destroyed under it.
void finish_before_exit(const std::shared_future<void>& abandoned) {
  nb::module_::import_("atexit").attr("register")(nb::cpp_function([abandoned, process = getpid()] {
    const nb::gil_scoped_release released;
    if (getpid() == process) abandoned.wait();
  }));
}

bool ends_soon(const std::shared_future<void>& done) {
  const nb::gil_scoped_release released;
  return done.wait_for(between_looks_for_signals) == std::future_status::ready;
}

}  // namespace

void run_interruptibly(std::function<void()> work) {
  const auto outcome = std::make_shared<std::promise<void>>();
  const std::shared_future<void> done = outcome->get_future();
  const auto owned = std::make_shared<std::function<void()>>(std::move(work));
  const auto is_abandoned = std::make_shared<std::atomic<bool>>(false);
  const auto job = [outcome, owned, is_abandoned] {
    try {
      const detail::Interruptible interruptible(is_abandoned.get());
      std::exchange(*owned, {})();
      outcome->set_value();
    } catch (...) {
      outcome->set_exception(std::current_exception());
    }
  };
  try {
    std::thread(job).detach();
  } catch (const std::system_error&) {  // The system has no thread to give.
    const nb::gil_scoped_release released;
    job();
  }
  while (!ends_soon(done)) {
    if (PyErr_CheckSignals() == 0) continue;
    const nb::python_error raised;
    *is_abandoned = true;
    finish_before_exit(done);
    throw nb::python_error(raised);
  }
  done.get();
}

}  // namespace taut::python
