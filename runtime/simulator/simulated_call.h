// One call of a kernel on the simulated device, whose memory is the CPU's.
#pragma once

#include <map>
#include <random>

#include "runtime/device_call.h"
#include "runtime/simulator/memory.h"

namespace taut::detail {

struct SimulationSettings {
  uint64_t seed = 0;
  bool counts = false;
  // Runs just enough of each launch to count its accesses. The results mean nothing.
  bool only_samples = false;
};

class SimulatedCall final : public DeviceCall {
 public:
  SimulatedCall(KernelState& kernel, const SimulationSettings& settings, Location where)
      : DeviceCall(where), kernel_(kernel), settings_(settings), random_(settings.seed) {}

  void release(void* memory) noexcept override { kernel_.scratch.release(memory); }

 private:
  void* acquire(int64_t bytes, const char* name) override;
  void* constant(const void* data, int64_t bytes) override;
  void clear(void* memory, int64_t bytes) override;
  void launch(const TautLaunch& kernel, int64_t blocks, void* record, const int64_t* words) override;
  void forget(const void* data, int64_t bytes) override;
  void read(void* to, const void* from, int64_t bytes) override;
  void finish_stage(StageCounters& counters) override;

  std::vector<SimulatedBuffer> buffers_of(const TautLaunch& kernel, void* record, const int64_t* words) const;

  KernelState& kernel_;
  SimulationSettings settings_;
  std::mt19937_64 random_;
  AccessCounts counts_;  // Of the present stage.
  int64_t sampled_launches_ = 0;
  std::map<const void*, LazyZeros<uint8_t>> has_value_;  // For each buffer that began with nothing.
  std::vector<LazyZeros<char>> aligned_constants_;
};

// The functions of runtime/simulator/abi.h, for a linker.
std::span<const RuntimeFunction> simulator_functions();

}  // namespace taut::detail
