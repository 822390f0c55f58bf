// Two accesses to an element race if one writes it and nothing orders them: they are of two blocks, or of two threads
// with no barrier between. That does not depend on which the simulator happened to run first.
#include "runtime/simulator/memory.h"

#include <fmt/format.h>

#include <cstring>

#include "runtime/layout.h"
#include "runtime/simulator/abi.h"

namespace taut::detail {
namespace {

constexpr uint16_t several_threads = 0xffff, atomic_updates = 0xfffe;

bool writes(MemoryUse use) { return use != MemoryUse::load; }

}  // namespace

struct SimulatedMemory::Access {
  MemoryUse use;
  uint16_t thread, number;
  const SimulatedBuffer& buffer;
  int64_t offset;
};

SimulatedMemory::SimulatedMemory(std::vector<SimulatedBuffer> buffers, int64_t shared_bytes)
    : buffers_(std::move(buffers)), shared_(shared_bytes) {
  for (const SimulatedBuffer& buffer : buffers_) {
    const bool is_shared = buffer.data == nullptr;
    if (is_shared) shared_grain_ = std::min(shared_grain_, buffer.element_bytes);
    histories_.push_back(
        lazy_zeros<History>(buffer.is_written && !is_shared ? buffer.bytes / buffer.element_bytes : 0));
  }
  shared_history_.resize((shared_bytes / shared_grain_) + 1);
}

void SimulatedMemory::begin_block(int64_t block) {
  block_ = block;
  block_start_ = ++now_;
}

uint64_t SimulatedMemory::address_of(size_t buffer) const {
  return simulated_address(buffer) + (reinterpret_cast<uintptr_t>(buffers_[buffer].data) % widest_access_bytes);
}

void SimulatedMemory::pass_barrier() {
  if (fault.empty()) fault = unwritten_read_;
  ++now_;
}

std::string SimulatedMemory::describe(const Access& access, const std::string& why) const {
  const int64_t width = access.buffer.element_bytes;
  const int64_t element = (access.offset - (access.offset < 0 ? width - 1 : 0)) / width;
  return fmt::format("thread {} of block {} {} {}[{}], {}", access.thread, block_,
                     writes(access.use) ? "writes" : "reads", access.buffer.name, element, why);
}

bool SimulatedMemory::fail(const Access& access, const std::string& why) {
  fault = describe(access, why);
  return false;
}

std::string SimulatedMemory::describe(uint32_t then, uint16_t other) const {
  if (then < block_start_) return "another block";
  return other >= atomic_updates ? "another thread" : fmt::format("thread {}", other);
}

bool SimulatedMemory::may_overlap(const Access& access, uint32_t then, uint16_t other) const {
  return then == now_ ? other != access.thread : then != 0 && then < block_start_;
}

// A write of the value that another has just written is harmless, and a shifted tail makes those.
bool SimulatedMemory::check_element(const Access& access, History& history, bool changes_nothing) {
  const bool is_shared = access.buffer.data == nullptr, is_atomic = access.use == MemoryUse::atomic;
  if (is_shared && std::max(history.written, history.read) < block_start_) history = {};
  if (history.is_arriving && access.use != MemoryUse::start_copy && access.use != MemoryUse::finish_copy) {
    return fail(access, "a race: an asynchronous copy to it has not been waited for");
  }
  const bool meets_write = may_overlap(access, history.written, history.writer);
  const bool is_harmless = (is_atomic && history.writer == atomic_updates) || (meets_write && changes_nothing);
  if (meets_write && !is_harmless) {
    return fail(access, fmt::format("a race: {} writes it, with no barrier between",
                                    describe(history.written, history.writer)));
  }
  if (!writes(access.use)) {
    // The thread that should have written it may yet do so, and then a race is the better name for the fault.
    if (is_shared && history.buffer != access.number && unwritten_read_.empty()) {
      unwritten_read_ = describe(access, "which is unwritten");
    }
    if (history.read != 0 && history.read < block_start_) return true;
    history.reader = history.read == now_ && history.reader != access.thread ? several_threads : access.thread;
    history.read = now_;
    return true;
  }
  if (!is_harmless && may_overlap(access, history.read, history.reader)) {
    return fail(access,
                fmt::format("a race: {} reads it, with no barrier between", describe(history.read, history.reader)));
  }
  history.written = now_;
  history.writer = is_atomic ? atomic_updates : access.thread;
  history.buffer = access.number;
  history.is_arriving = access.use == MemoryUse::start_copy;
  return true;
}

SimulatedPlace SimulatedMemory::access(MemoryUse use, int thread, uint64_t address, int64_t bytes, int64_t alignment,
                                       const void* value) {
  const size_t number = address >> buffer_address_bits;
  if (number >= buffers_.size()) {
    fault = fmt::format("thread {} of block {} overruns a buffer by far", thread, block_);
    return {};
  }
  const SimulatedBuffer& buffer = buffers_[number];
  const auto offset = static_cast<int64_t>(address - address_of(number));
  Access access{use, static_cast<uint16_t>(thread), static_cast<uint16_t>(number), buffer, offset};
  const bool is_shared = buffer.data == nullptr;
  const uint64_t seen = is_shared ? buffer.shared_offset + offset : address;
  if (offset < 0 || offset + bytes > buffer.bytes) {
    fail(access, fmt::format("an overrun: it has {} elements", buffer.bytes / buffer.element_bytes));
    return {};
  }
  if ((seen & (alignment - 1)) != 0) {
    fail(access, fmt::format("which is misaligned for {} bytes", alignment));
    return {};
  }

  char* data = is_shared ? shared_.data() + seen : buffer.data + offset;
  const int64_t grain = is_shared ? shared_grain_ : buffer.element_bytes;
  History* history = is_shared ? &shared_history_[seen / grain] : nullptr;
  if (!is_shared && buffer.is_written) history = histories_[number].get() + (offset / grain);
  for (int64_t done = 0; done < bytes; done += grain, access.offset += grain) {
    if (buffer.has_value != nullptr && use == MemoryUse::store) buffer.has_value[access.offset] = 1;
    if (buffer.has_value != nullptr && buffer.has_value[access.offset] == 0) {
      fail(access, "which is unwritten");
      return {};
    }
    const bool changes_nothing =
        use == MemoryUse::finish_copy ||
        (value != nullptr && std::memcmp(data + done, static_cast<const char*>(value) + done, grain) == 0);
    if (history != nullptr && !check_element(access, history[done / grain], changes_nothing)) return {};
  }
  return {data, seen, is_shared};
}

}  // namespace taut::detail
