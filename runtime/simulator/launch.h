// One launch on the simulated device.
#pragma once

#include <deque>
#include <optional>
#include <random>
#include <span>

#include "runtime/abi.h"
#include "runtime/simulator/abi.h"
#include "runtime/simulator/memory.h"
#include "runtime/simulator/traffic.h"

namespace taut::detail {

class SimulatedLaunch;

struct SimulatedThread : TautThread {
  // An asynchronous copy. Its bytes arrive as late as they may.
  struct Copy {
    uint64_t to;
    const char* from;
    int64_t bytes, group;
  };
  struct alignas(64) Line {
    std::array<std::byte, 64> bytes;
  };

  SimulatedLaunch* launch = nullptr;
  std::vector<Line> memory = {};  // For its coroutine.
  void* frame = nullptr;          // Null until it has started.
  std::optional<ThreadStop> stop = {};
  int64_t site = 0;  // Where it has stopped.
  std::deque<Copy> copies = {};
  int64_t groups = 0;
};

class SimulatedLaunch {
 public:
  // `counts` may be null. The buffers are numbered as runtime/simulator/abi.h says.
  SimulatedLaunch(const TautLaunch& kernel, std::vector<SimulatedBuffer> buffers, std::span<const int64_t> words,
                  std::mt19937_64& random, AccessCounts* counts);

  // False if it has ended early, at a fault or for lack of accesses.
  bool run_block(int64_t block);
  // As in "thread 3 of block 0 reads ...". Empty if there is none.
  const std::string& fault() const { return memory_.fault; }

  char* access(const SimulatedThread& thread, MemoryUse use, int64_t site, uint64_t address, int64_t bytes,
               int64_t alignment, const void* value = nullptr);
  void finish_copies(SimulatedThread& thread, int64_t pending);
  void fail(const SimulatedThread& thread, const std::string& what);

  int64_t accesses_left = INT64_MAX;

 private:
  bool is_over() const { return !fault().empty() || accesses_left <= 0; }
  bool has_failed_a_check() const;
  void run_warp(std::span<SimulatedThread> warp);
  bool have_met(std::span<const SimulatedThread> threads, const SimulatedThread& one, const char* where);
  void run_together(std::span<SimulatedThread> warp, const SimulatedThread& one);

  const TautSimulatedCode& code_;
  const void* record_;
  SimulatedMemory memory_;
  std::vector<int64_t> arguments_;
  std::mt19937_64& random_;
  std::optional<WarpTraffic> traffic_;
  std::vector<SimulatedThread> threads_;
};

}  // namespace taut::detail
