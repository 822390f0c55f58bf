#include "runtime/parallel.h"

#include <taut/runtime.h>

#include <algorithm>
#include <atomic>
#include <charconv>
#include <cstdlib>
#include <exception>
#include <mutex>
#include <optional>
#include <string_view>

#include "runtime/float_settings.h"
#include "runtime/fork.h"
#include "runtime/refuse.h"
#include "runtime/thread_pool.h"
#include "runtime/threads.h"

namespace taut::detail {
namespace {

struct Hook {
  TautParallelFor function = nullptr;
  void* host = nullptr;
};

// What taut_set_parallel_for was last given. Without a hook, reading it takes no lock.
class HostHook {
 public:
  void set(Hook hook) {
    const NoFork no_fork;
    const std::scoped_lock lock(mutex_);
    hook_ = hook;
    is_set_ = hook.function != nullptr;
  }

  Hook get() {
    if (!is_set_) return {};
    const NoFork no_fork;
    const std::scoped_lock lock(mutex_);
    return hook_;
  }

 private:
  std::atomic<bool> is_set_ = false;
  std::mutex mutex_;
  Hook hook_;
};
constinit HostHook host_hook;

// A loop's body, made to behave on any thread as it would on the caller's.
class PortableBody {
 public:
  explicit PortableBody(const RangeFunction& body) : body_(body) {}

  void operator()(int64_t begin, int64_t end) noexcept {
    if (has_thrown_) return;
    const DefaultFloatSettings default_floats;
    std::optional<SharedNoFork> shared;
    if (is_inside_no_fork_) shared.emplace();
    try {
      body_(begin, end);
    } catch (...) {
      if (!has_thrown_.exchange(true)) exception_ = std::current_exception();
    }
  }

  void rethrow_if_thrown() const {
    if (exception_) std::rethrow_exception(exception_);
  }

 private:
  const RangeFunction& body_;
  const bool is_inside_no_fork_ = NoFork::is_active();
  std::atomic<bool> has_thrown_ = false;
  std::exception_ptr exception_;
};

}  // namespace

void parallel_for(int64_t begin, int64_t end, int max_threads, RangeFunction body) {
  if (end <= begin) return;
  const bool is_single = begin + 1 == end;
  // The host's threads may be waiting for a fork, while the fork waits for this thread's NoFork.
  const Hook hook = is_single || NoFork::is_active() ? Hook() : host_hook.get();
  PortableBody portable(body);
  if (hook.function != nullptr) {
    const TautLoopBody run = [](void* closure, int64_t first, int64_t last) {
      (*static_cast<PortableBody*>(closure))(first, last);
    };
    hook.function(hook.host, begin, end, run, &portable);
  } else if (is_single || max_threads <= 1) {
    portable(begin, end);
  } else {
    run_on_pool(begin, end, max_threads, std::ref(portable));
  }
  portable.rethrow_if_thrown();
}

int max_threads_from_environment(Location where) {
  const NoFork no_fork;  // The streams that read the quota may lock the global locale.
  const int available = available_cpus();
  const char* variable = std::getenv("TAUT_NUM_THREADS");
  const std::string_view text = variable != nullptr ? variable : "";
  if (text.empty()) return available;
  int cap = 0;
  const auto [rest, error] = std::from_chars(text.begin(), text.end(), cap);
  if (error != std::errc{} || rest != text.end() || cap < 1) {
    refuse(where, {.cause = "TAUT_NUM_THREADS is \"" + std::string(text) + "\", which is not a number of threads",
                   .hint = "set it to a positive integer, or unset it to use every CPU"});
  }
  return std::min(cap, available);
}

int threads_granted(int threads, Location where) {
  const int allowed = max_threads_from_environment(where);
  return threads > 0 ? std::min(threads, allowed) : allowed;
}

}  // namespace taut::detail

void taut_set_parallel_for(TautParallelFor hook, void* host) { taut::detail::host_hook.set({hook, host}); }
