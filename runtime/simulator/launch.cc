// Runs the warps of a block from one barrier to the next in a random order, and the threads of each warp likewise. Each
// thread runs as far as it can before the next starts, which is as far from running in step as a GPU may ever be.
#include "runtime/simulator/launch.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <numeric>

#include "runtime/device_call.h"
#include "runtime/layout.h"
#include "runtime/simulator/warp_calls.h"

namespace taut::detail {

SimulatedLaunch::SimulatedLaunch(const TautLaunch& kernel, std::vector<SimulatedBuffer> buffers,
                                 std::span<const int64_t> words, std::mt19937_64& random, AccessCounts* counts)
    : code_(*static_cast<const TautSimulatedCode*>(kernel.code)),
      record_(buffers[0].bytes > 0 ? buffers[0].data : nullptr),
      memory_(std::move(buffers), kernel.shared_bytes),
      arguments_(words.begin(), words.end()),
      random_(random),
      threads_(kernel.threads) {
  arguments_[0] = record_ != nullptr ? static_cast<int64_t>(memory_.address_of(0)) : 0;
  for (int64_t k = 0; k < kernel.buffer_count; ++k) {
    arguments_[2 + kernel.variable_count + k] = static_cast<int64_t>(memory_.address_of(1 + k));
  }
  if (counts != nullptr) traffic_.emplace(code_.site_count, *counts);
  for (int32_t number = 0; SimulatedThread & thread : threads_) {
    thread.thread = number++;
    thread.launch = this;
  }
}

bool SimulatedLaunch::has_failed_a_check() const {
  return record_ != nullptr && static_cast<const FailureRecord*>(record_)->label != nullptr;
}

void SimulatedLaunch::fail(const SimulatedThread& thread, const std::string& what) {
  memory_.fault = fmt::format("thread {} of block {} {}", thread.thread, thread.block, what);
}

// After a failed check, those that have finished are not waited for.
bool SimulatedLaunch::have_met(std::span<const SimulatedThread> threads, const SimulatedThread& one,
                               const char* where) {
  const auto other = std::ranges::find_if(threads, [&](const SimulatedThread& thread) {
    return thread.stop == ThreadStop::finished ? !has_failed_a_check() : thread.site != one.site;
  });
  if (other == threads.end()) return true;
  fail(one, fmt::format("is at a divergent {}: thread {} {}", where, other->thread,
                        other->stop == ThreadStop::finished ? "has finished" : "waits elsewhere"));
  return false;
}

bool SimulatedLaunch::run_block(int64_t block) {
  memory_.begin_block(block);
  std::vector<std::span<SimulatedThread>> warps;
  for (SimulatedThread& thread : threads_) {
    thread.block = static_cast<int32_t>(block);
    thread.frame = nullptr;
    thread.stop.reset();
    thread.copies.clear();
    const auto left = static_cast<int64_t>(threads_.size()) - thread.thread;
    if (thread.thread % warp_threads == 0) warps.emplace_back(&thread, std::min(warp_threads, left));
  }
  while (true) {
    std::ranges::shuffle(warps, random_);
    for (const std::span warp : warps) {
      run_warp(warp);
      if (is_over()) return false;
    }
    const auto waiting = std::ranges::find(threads_, ThreadStop::barrier, &SimulatedThread::stop);
    if (waiting != threads_.end() && !have_met(threads_, *waiting, "barrier")) return false;
    memory_.pass_barrier();
    if (waiting == threads_.end() || is_over()) return !is_over();
    for (SimulatedThread& thread : threads_) {
      if (thread.stop == ThreadStop::barrier) thread.stop.reset();
    }
  }
}

// Until each of its threads has finished or is at a barrier.
void SimulatedLaunch::run_warp(std::span<SimulatedThread> warp) {
  while (!is_over()) {
    const uint64_t first = random_(), step = random_() | 1;  // An odd step comes to each of 32 lanes.
    for (uint64_t turn = 0; turn < warp_threads && !is_over(); ++turn) {
      const size_t lane = (first + (turn * step)) % warp_threads;
      if (lane >= warp.size() || warp[lane].stop) continue;
      SimulatedThread& thread = warp[lane];
      thread.stop = ThreadStop::finished;
      if (thread.frame == nullptr) {
        thread.frame = code_.start(&thread, arguments_.data());
      } else {
        code_.resume(thread.frame);
      }
    }
    const auto calling =
        std::ranges::find_if(warp, [](const auto& thread) { return thread.stop > ThreadStop::barrier; });
    if (calling != warp.end() && !is_over()) run_together(warp, *calling);
    if (traffic_ && accesses_left > 0) traffic_->settle();
    if (calling == warp.end()) return;
  }
}

void SimulatedLaunch::run_together(std::span<SimulatedThread> warp, const SimulatedThread& one) {
  if (warp.size() < warp_threads) return fail(one, "is at a divergent instruction for a warp: its warp is not full");
  if (!have_met(warp, one, "instruction for a warp")) return;
  const ThreadStop call = one.stop.value_or(ThreadStop::finished);
  WarpRegisters given;
  std::ranges::transform(warp, given.begin(), &SimulatedThread::registers);
  for (int lane = 0; lane < rows_loaded_by(call); ++lane) {
    uint64_t address = 0;
    std::memcpy(&address, given[lane].data(), sizeof address);
    const char* row = access(warp[lane], MemoryUse::load, one.site, address, widest_access_bytes, widest_access_bytes);
    if (row == nullptr) return;
    std::memcpy(given[lane].data(), row, widest_access_bytes);
  }
  const WarpRegisters results = run_warp_call(call, given);
  for (SimulatedThread& thread : warp) {
    thread.registers = results[thread.thread % warp_threads];
    if (thread.stop == call) thread.stop.reset();
  }
}

char* SimulatedLaunch::access(const SimulatedThread& thread, MemoryUse use, int64_t site, uint64_t address,
                              int64_t bytes, int64_t alignment, const void* value) {
  if (is_over()) return nullptr;
  --accesses_left;
  const SimulatedPlace place = memory_.access(use, thread.thread, address, bytes, alignment, value);
  const bool is_record = address >> buffer_address_bits == 0;
  if (traffic_ && place.data != nullptr && !is_record) {
    traffic_->note(site, static_cast<int>(thread.thread % warp_threads), place, bytes, use != MemoryUse::load);
  }
  return place.data;
}

void SimulatedLaunch::finish_copies(SimulatedThread& thread, int64_t pending) {
  for (; !thread.copies.empty() && thread.copies[0].group < thread.groups - pending; thread.copies.pop_front()) {
    const SimulatedThread::Copy& copy = thread.copies[0];
    char* to = memory_.access(MemoryUse::finish_copy, thread.thread, copy.to, copy.bytes, copy.bytes).data;
    if (to != nullptr) std::memcpy(to, copy.from, copy.bytes);
  }
}

}  // namespace taut::detail
