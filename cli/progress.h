// Shows on a terminal that a long step is still going.
#pragma once

#include <fmt/format.h>
#include <unistd.h>

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <string>
#include <system_error>
#include <thread>

namespace taut::cli {

// From its first second until it is destroyed, counts the seconds on stderr.
class Progress {
 public:
  explicit Progress(const std::string& step) {
    if (isatty(STDERR_FILENO) == 0) return;
    try {
      ticker_ = std::jthread(tick, step);
    } catch (const std::system_error&) {  // No more threads can be made, and the step itself needs none.
      fmt::print(stderr, "taut: {}\n", step);
    }
  }

 private:
  static void tick(const std::stop_token& stop, const std::string& step) {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any wakeup;
    int seconds = 0;
    while (!wakeup.wait_for(lock, stop, std::chrono::seconds(1), [&] { return stop.stop_requested(); })) {
      fmt::print(stderr, "taut: {}, {} s \r", step, ++seconds);
    }
    if (seconds > 0) fmt::print(stderr, "\033[K");
  }

  std::jthread ticker_;
};

}  // namespace taut::cli
