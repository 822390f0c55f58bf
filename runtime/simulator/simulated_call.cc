#include "runtime/simulator/simulated_call.h"

#include <fmt/format.h>

#include <bit>
#include <cstring>
#include <numeric>

#include "runtime/array.h"
#include "runtime/fork.h"
#include "runtime/simulator/launch.h"

namespace taut::detail {
namespace {

constexpr int64_t sampled_blocks = 4, sampled_accesses = 4'000'000, sampled_launches = 8;

}  // namespace

void* SimulatedCall::acquire(int64_t bytes, const char* name) {
  void* memory = kernel_.scratch.acquire(bytes, cache_line_bytes);
  if (memory == nullptr) refuse(where_, {.cause = fmt::format("out of memory for the {} bytes of {}", bytes, name)});
  return memory;
}

// A GPU's copy would be aligned, and a mapped file need not be.
void* SimulatedCall::constant(const void* data, int64_t bytes) {
  if (data != nullptr && reinterpret_cast<uintptr_t>(data) % widest_access_bytes == 0) return const_cast<void*>(data);
  char* copy = aligned_constants_.emplace_back(lazy_zeros<char>(bytes)).get();
  std::copy_n(static_cast<const char*>(data), bytes, copy);
  return copy;
}

void SimulatedCall::clear(void* memory, int64_t bytes) { std::memset(memory, 0, bytes); }
void SimulatedCall::read(void* to, const void* from, int64_t bytes) { std::memcpy(to, from, bytes); }

void SimulatedCall::forget(const void* data, int64_t bytes) {
  if (bytes > 0 && !settings_.only_samples) has_value_.insert_or_assign(data, lazy_zeros<uint8_t>(bytes));
}

void SimulatedCall::finish_stage(StageCounters& counters) {
  const NoFork no_fork;
  const std::scoped_lock lock(kernel_.counting);
  counters.accesses += std::exchange(counts_, {});
  sampled_launches_ = 0;
}

std::vector<SimulatedBuffer> SimulatedCall::buffers_of(const TautLaunch& kernel, void* record,
                                                       const int64_t* words) const {
  static char nowhere = 0;  // For what is empty, since null stands for shared memory.
  const auto or_nowhere = [](void* data) { return data != nullptr ? static_cast<char*>(data) : &nowhere; };
  const int64_t record_bytes = record != nullptr ? sizeof(FailureRecord) : 0;
  std::vector<SimulatedBuffer> buffers{{"the record of a failure", or_nowhere(record), record_bytes, 8, false}};

  const auto& code = *static_cast<const TautSimulatedCode*>(kernel.code);
  const int64_t *addresses = words + 2 + kernel.variable_count, *details = addresses + kernel.buffer_count;
  for (int64_t k = 0; k < code.buffer_count; ++k) {
    const TautSimulatedBuffer& known = code.buffers[k];
    if (k >= kernel.buffer_count) {
      buffers.push_back({known.name, nullptr, known.bytes, known.element_bytes, true, known.shared_offset});
      continue;
    }
    void* data = std::bit_cast<void*>(addresses[k]);
    const auto fresh = has_value_.find(data);
    buffers.push_back({std::bit_cast<const char*>(details[(2 * k) + 1]), or_nowhere(data), details[2 * k],
                       known.element_bytes, known.is_written != 0, 0,
                       fresh != has_value_.end() ? fresh->second.get() : nullptr});
  }
  return buffers;
}

void SimulatedCall::launch(const TautLaunch& kernel, int64_t blocks, void* record, const int64_t* words) {
  if (settings_.only_samples && ++sampled_launches_ > sampled_launches) return;
  SimulatedLaunch running(kernel, buffers_of(kernel, record, words),
                          {words, static_cast<size_t>(2 + kernel.variable_count + kernel.buffer_count)}, random_,
                          settings_.counts ? &counts_ : nullptr);
  if (settings_.only_samples) running.accesses_left = sampled_accesses;

  // A step that shares no factor with their number comes to each block once.
  const auto count = static_cast<uint64_t>(blocks);
  uint64_t block = random_() % count, step = random_() % count;
  while (std::gcd(step, count) != 1) ++step;
  for (int64_t left = settings_.only_samples ? std::min(blocks, sampled_blocks) : blocks; left > 0; --left) {
    block = (block + step) % count;
    if (!running.run_block(static_cast<int64_t>(block))) break;
  }
  if (settings_.only_samples && record != nullptr) clear(record, sizeof(FailureRecord));
  if (running.fault().empty() || settings_.only_samples) return;
  refuse(where_, {.cause = fmt::format("in {} on the simulated device, {}", kernel.stage, running.fault()),
                  .state = fmt::format("the seed is {}", settings_.seed),
                  .hint = "no schedule should lead to this, so please report it"});
}

}  // namespace taut::detail
