// The parts of runtime/abi.h that only a kernel compiled in this process needs.
#include <array>
#include <bit>

#include "runtime/call.h"

namespace taut::detail {

std::span<const RuntimeFunction> runtime_functions() {
  static const auto functions = std::to_array<RuntimeFunction>({
      {"taut_parallel_for", reinterpret_cast<void*>(taut_parallel_for)},
      {"taut_acquire_scratch", reinterpret_cast<void*>(taut_acquire_scratch)},
      {"taut_release_scratch", reinterpret_cast<void*>(taut_release_scratch)},
      {"taut_fail", reinterpret_cast<void*>(taut_fail)},
      {"taut_fail_by_number", reinterpret_cast<void*>(taut_fail_by_number)},
      {"taut_run_routine", reinterpret_cast<void*>(taut_run_routine)},
      {"taut_constant_on_device", reinterpret_cast<void*>(taut_constant_on_device)},
      {"taut_launch", reinterpret_cast<void*>(taut_launch)},
      {"taut_read_device", reinterpret_cast<void*>(taut_read_device)},
      {"taut_forget_contents", reinterpret_cast<void*>(taut_forget_contents)},
      {"taut_now", reinterpret_cast<void*>(taut_now)},
      {"taut_add_time", reinterpret_cast<void*>(taut_add_time)},
      {"taut_add_evaluations", reinterpret_cast<void*>(taut_add_evaluations)},
      {"taut_add_work", reinterpret_cast<void*>(taut_add_work)},
  });
  return functions;
}

}  // namespace taut::detail

void taut_add_work(TautCall* call, int64_t stage, int64_t operations, int64_t bytes) noexcept {
  call->kernel.counters[stage].operations += operations;
  call->kernel.counters[stage].bytes += bytes;
}

void taut_fail_by_number(TautCall* call, int64_t failure, const char* kinds, ...) noexcept {
  va_list numbers;
  va_start(numbers, kinds);
  call->fail([&] {
    call->details = taut::detail::details_in(kinds, numbers);
    call->check = call->kernel.failures[failure];
  });
  va_end(numbers);
}

TautStatus taut_run_routine(TautCall* call, int64_t routine, const int64_t* windows) noexcept {
  const taut::detail::Routine& callee = call->kernel.routines[routine];
  return call->contain_exceptions("", callee.name, [&] {
    std::vector<taut::BufferWindow> operands;
    operands.reserve(callee.operands.size());
    for (const auto& [type, rank] : callee.operands) {
      operands.push_back({std::bit_cast<void*>(windows[0]), type, {windows + 1, rank}, {windows + 1 + rank, rank}});
      windows += 1 + (2 * rank);
    }
    callee.run(*call, operands);
  });
}
