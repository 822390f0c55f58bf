// Calls that may take long: other Python threads go on meanwhile, and Ctrl-C stops them.
#pragma once

#include <nanobind/nanobind.h>

#include <functional>
#include <memory>
#include <optional>

namespace taut::python {

// While one lives, this thread does not hold the GIL.
class WithoutGil {
 public:
  WithoutGil() = default;
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;
  ~WithoutGil();

 private:
  PyThreadState* state_ = PyEval_SaveThread();
};

// Runs `work` without the GIL. If a signal's handler raises, this throws that at once, and `work` ends on its own
// thread soon after. So it must own all that it uses.
void run_interruptibly(std::function<void()> work);

// The same for work that has a result.
template <class Work>
auto interruptibly(Work work) {
  const auto result = std::make_shared<std::optional<decltype(work())>>();
  run_interruptibly([result, work = std::move(work)]() mutable { result->emplace(work()); });
  return std::move(**result);
}

}  // namespace taut::python
