// The functions of runtime/simulator/abi.h.
#include <fmt/format.h>

#include <cstring>

#include "runtime/simulator/launch.h"
#include "runtime/simulator/simulated_call.h"

using taut::detail::MemoryUse;

namespace {

taut::detail::SimulatedThread& whole(TautThread* thread) {
  return *static_cast<taut::detail::SimulatedThread*>(thread);
}

char* access_by(TautThread* thread, MemoryUse use, auto... details) {
  return whole(thread).launch->access(whole(thread), use, details...);
}

}  // namespace

void* taut_simulate_frame(TautThread* thread, int64_t bytes) noexcept {
  auto& memory = whole(thread).memory;
  memory.resize((bytes / sizeof memory[0]) + 1);
  return memory.data();
}

void taut_simulate_stop(TautThread* thread, int64_t site, int64_t reason) noexcept {
  whole(thread).stop = static_cast<taut::detail::ThreadStop>(reason);
  whole(thread).site = site;
}

void* taut_simulate_load(TautThread* thread, int64_t site, uint64_t address, int64_t bytes,
                         int64_t alignment) noexcept {
  return access_by(thread, MemoryUse::load, site, address, bytes, alignment);
}

void* taut_simulate_atomic(TautThread* thread, int64_t site, uint64_t address, int64_t bytes,
                           int64_t alignment) noexcept {
  return access_by(thread, MemoryUse::atomic, site, address, bytes, alignment);
}

void* taut_simulate_store(TautThread* thread, int64_t site, uint64_t address, int64_t bytes,
                          int64_t alignment) noexcept {
  return access_by(thread, MemoryUse::store, site, address, bytes, alignment, thread->registers.data());
}

void* taut_simulate_copy(TautThread* thread, int64_t site, uint64_t to, uint64_t from, int64_t bytes) noexcept {
  const char* source = access_by(thread, MemoryUse::load, site, from, bytes, bytes);
  char* target = access_by(thread, MemoryUse::start_copy, site + 1, to, bytes, bytes, source);
  if (target != nullptr) whole(thread).copies.push_back({to, source, bytes, whole(thread).groups});
  return target;
}

void* taut_simulate_local(TautThread* thread, const char* name, char* buffer, int64_t buffer_bytes, char* address,
                          int64_t bytes) noexcept {
  const auto offset = static_cast<int64_t>(reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(buffer));
  if (offset >= 0 && offset <= buffer_bytes - bytes) return address;
  whole(thread).launch->fail(whole(thread),
                             fmt::format("uses byte {} of {}, an overrun: it has {}", offset, name, buffer_bytes));
  return nullptr;
}

void taut_simulate_commit(TautThread* thread) noexcept { ++whole(thread).groups; }

void taut_simulate_wait(TautThread* thread, int64_t pending) noexcept {
  whole(thread).launch->finish_copies(whole(thread), pending);
}

std::span<const taut::detail::RuntimeFunction> taut::detail::simulator_functions() {
  static const auto functions = std::to_array<RuntimeFunction>({
      {"taut_simulate_frame", reinterpret_cast<void*>(taut_simulate_frame)},
      {"taut_simulate_stop", reinterpret_cast<void*>(taut_simulate_stop)},
      {"taut_simulate_load", reinterpret_cast<void*>(taut_simulate_load)},
      {"taut_simulate_atomic", reinterpret_cast<void*>(taut_simulate_atomic)},
      {"taut_simulate_store", reinterpret_cast<void*>(taut_simulate_store)},
      {"taut_simulate_copy", reinterpret_cast<void*>(taut_simulate_copy)},
      {"taut_simulate_local", reinterpret_cast<void*>(taut_simulate_local)},
      {"taut_simulate_commit", reinterpret_cast<void*>(taut_simulate_commit)},
      {"taut_simulate_wait", reinterpret_cast<void*>(taut_simulate_wait)},
  });
  return functions;
}
