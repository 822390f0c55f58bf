// Taut in a busy host. scripts/soak runs it.
//
//   soak [CALLS [FORKS]]
//
// Eight threads call parallel kernels, each time under other floating-point settings. Four of them do so from the tasks
// of a TBB arena, if the program has oneTBB. There is a round for each fork. In it one thread forks while the others
// keep calling, and the child runs an old kernel and builds a new one. In some rounds a thread builds meanwhile, and in
// some the loops go to a hook. The soak fails on a wrong bit, on a hang, or if memory grows.
#include <malloc.h>
#include <taut/runtime.h>

#include <atomic>
#include <barrier>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <thread>

#include "tests/runtime/host.h"

#ifdef TAUT_HOST_HAS_TBB
#include <tbb/parallel_for.h>
#include <tbb/task_arena.h>
#endif

extern "C" size_t __sanitizer_get_current_allocated_bytes();  // GCC has the function, but not its header.

namespace taut::test {
namespace {

constexpr int host_threads = 8, threads_in_arena = 4;

// In megabytes.
struct MemoryUse {
  double heap = 0, resident = 0;
};

MemoryUse memory_in_use() {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
  // The resident pages would mostly be the sanitizer's own records, which do grow.
  return {.heap = static_cast<double>(__sanitizer_get_current_allocated_bytes()) / 1e6};
#else
  int64_t mapped_pages = 0, resident_pages = 0;
  std::ifstream("/proc/self/statm") >> mapped_pages >> resident_pages;
  const struct mallinfo2 heap = mallinfo2();
  return {.heap = static_cast<double>(heap.uordblks + heap.hblkhd) / 1e6,
          .resident = static_cast<double>(resident_pages * getpagesize()) / 1e6};
#endif
}

// A host's own way of running a loop: backwards, and with settings that no kernel wants.
void run_backwards(void* /*host*/, int64_t begin, int64_t end, TautLoopBody body, void* closure) {
  float_modes[0].apply();
  for (int64_t i = end; i > begin; --i) body(closure, i - 1, i);
  default_mode.apply();
}

class Soak {
 public:
  Soak(int64_t calls, int64_t forks) : rounds_(forks), calls_per_turn_(((calls - 1) / (forks * host_threads)) + 1) {
    for (int seed = 0; seed < 13; ++seed) cases_.emplace_back(seed);
  }

  bool run() {
    std::barrier next_round(host_threads, [this]() noexcept { begin_round(); });
    std::vector<std::jthread> hosts;
    for (int host = 0; host < host_threads; ++host) {
      hosts.emplace_back([&, host] {
        for (int64_t round = 0; round < rounds_; ++round) {
          next_round.arrive_and_wait();
          take_turn(host);
        }
        next_round.arrive_and_wait();  // Memory is measured while the threads still hold theirs.
      });
    }
    hosts.clear();
    return report();
  }

 private:
  void begin_round() {
    ++round_;
    alarm(300);  // It ends the process if the round hangs.
    has_forked_ = false;
    taut_set_parallel_for(round_ % 7 == 6 ? run_backwards : nullptr, nullptr);
    if (round_ == rounds_ / 2) halfway_ = memory_in_use();
    if (round_ == rounds_) end_ = memory_in_use();
  }

  void take_turn(int host) {
    if (round_ % 3 == 0 && host == round_ / 3 % host_threads) {
      ++builds_;
      if (!is_right(build_under_odd_settings(), calls_++)) ++wrong_;
    }
    make_calls(host, calls_per_turn_);
    if (host == round_ % host_threads) return fork_and_check();
    while (!has_forked_) make_calls(host, 2);
  }

  void make_calls([[maybe_unused]] int host, int64_t count) {
    const auto call = [this](int64_t /*i*/) {
      const int64_t number = calls_++;
      if (!is_right(kernels_[number / 7 % kernels_.size()], number)) ++wrong_;
    };
#ifdef TAUT_HOST_HAS_TBB
    if (host < threads_in_arena) return arena_.execute([&] { tbb::parallel_for(int64_t{0}, count, call); });
#endif
    for (int64_t i = 0; i < count; ++i) call(i);
  }

  void fork_and_check() {
    const pid_t child = fork_to([this] {
      return is_right(kernels_[round_ % kernels_.size()], round_) && is_right(build_under_odd_settings(), round_);
    });
    has_forked_ = true;
    if (!has_passed(child)) ++failed_children_;
  }

  Kernel build_under_odd_settings() const {
    float_modes[round_ / 3 % float_modes.size()].apply();
    const Kernel kernel = Thirds::build(Thirds::Loops::parallel);
    default_mode.apply();
    return kernel;
  }

  // The arrays are the thread's, so a thread that entered another task meanwhile would overwrite them.
  bool is_right(const Kernel& kernel, int64_t number) const {
    thread_local const Array in({Thirds::rows, Thirds::columns}, DType::f32);
    thread_local const Array out({Thirds::rows, Thirds::columns}, DType::f32);
    const FloatMode& mode = float_modes[number % float_modes.size()];
    mode.apply();
    const bool has_right_bits = cases_[number % cases_.size()].is_computed_by(kernel, in, out);
    const bool is_mode_kept = mode.is_in_force();
    default_mode.apply();
    return has_right_bits && is_mode_kept;
  }

  // The first half fills the pools and the allocator's caches. After that memory may only wobble.
  bool report() const {
    const bool is_flat = end_.heap <= halfway_.heap + 0.5 && end_.resident <= halfway_.resident * 1.1;
    std::printf("%ld calls and %ld builds: %ld wrong\n", calls_.load(), builds_.load(), wrong_.load());
    std::printf("%ld forks: %ld children failed or hung\n", rounds_, failed_children_.load());
    std::printf("heap: %.2f MB halfway, %.2f MB at the end\n", halfway_.heap, end_.heap);
    if (end_.resident > 0) {
      std::printf("resident: %.1f MB halfway, %.1f MB at the end\n", halfway_.resident, end_.resident);
    }
    return wrong_ == 0 && failed_children_ == 0 && is_flat;
  }

  const int64_t rounds_, calls_per_turn_;
  const std::array<Kernel, 2> kernels_{Thirds::build(Thirds::Loops::parallel), Thirds::build(Thirds::Loops::nested)};
  std::vector<Thirds> cases_;
#ifdef TAUT_HOST_HAS_TBB
  tbb::task_arena arena_{threads_in_arena + 1, threads_in_arena};
#endif
  int64_t round_ = -1;
  MemoryUse halfway_, end_;
  std::atomic<bool> has_forked_ = false;
  std::atomic<int64_t> calls_ = 0, builds_ = 0, wrong_ = 0, failed_children_ = 0;
};

}  // namespace
}  // namespace taut::test

int main(int count, char** words) {
  const int64_t calls = count > 1 ? std::atoll(words[1]) : 100'000, forks = count > 2 ? std::atoll(words[2]) : 2'000;
  if (count > 3 || calls < 1 || forks < 1) {
    std::fputs("usage: soak [CALLS [FORKS]], where both are positive\n", stderr);
    return 2;
  }
  return taut::test::Soak(calls, forks).run() ? 0 : 1;
}
