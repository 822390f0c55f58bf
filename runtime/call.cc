// The parts of runtime/abi.h that every kernel needs, exported or not.
#include "runtime/call.h"

#include <chrono>
#include <string_view>

#include "runtime/device_call.h"
#include "runtime/parallel.h"
#include "runtime/refuse.h"

std::vector<std::string> taut::detail::details_in(const char* kinds, va_list numbers) {
  std::vector<std::string> details;
  for (const char kind : std::string_view(kinds)) {
    details.push_back(kind == 'u' ? std::to_string(va_arg(numbers, uint64_t))
                                  : std::to_string(va_arg(numbers, int64_t)));
  }
  return details;
}

// The place of a failed check is the definition that it belongs to, and the caller's line follows it.
void TautCall::raise(taut::Location caller) const {
  if (check == nullptr) taut::detail::refuse(caller, {.cause = failure});
  taut::Error error = check->error(details);
  if (check->is_internal) taut::detail::internal_error(error.cause());
  if (!error.place().is_known()) throw taut::Error(caller, error.cause(), error.state(), error.hint());
  if (!caller.is_known()) throw error;
  const std::string state =
      error.state() + (error.state().empty() ? "" : "\n  ") + caller.text() + ": calls the kernel";
  throw taut::Error(error.place(), error.cause(), state, error.hint());
}

TautStatus taut_parallel_for(TautCall* call, TautTask task, void* closure, int64_t begin, int64_t end) noexcept {
  const auto run_range = [&](int64_t first, int64_t last) {
    if (!call->failed) task(call, closure, first, last);
  };
  return call->contain_exceptions("a parallel loop", "", [&] {
    taut::detail::parallel_for(begin, end, call->kernel.max_threads, std::cref(run_range));
  });
}

void* taut_acquire_scratch(TautCall* call, int64_t bytes, int64_t alignment, const char* name) noexcept {
  if (call->device != nullptr) return call->device->scratch_or_null(*call, bytes, name);
  void* memory = call->kernel.scratch.acquire(bytes, alignment);
  if (memory == nullptr) {
    call->fail([&] { call->failure = "out of memory for the " + std::to_string(bytes) + " bytes of " + name; });
  }
  return memory;
}

void taut_release_scratch(TautCall* call, void* memory) noexcept {
  call->device != nullptr ? call->device->release(memory) : call->kernel.scratch.release(memory);
}

void taut_fail(TautCall* call, const char* message, const char* kinds, ...) noexcept {
  va_list numbers;
  va_start(numbers, kinds);
  call->fail([&] { call->failure = taut::detail::fill_in(message, taut::detail::details_in(kinds, numbers)); });
  va_end(numbers);
}

int64_t taut_now() noexcept {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

void taut_add_time(TautCall* call, int64_t stage, int64_t start) noexcept {
  if (call->device != nullptr) call->device->end_stage(*call, stage);
  call->kernel.counters[stage].nanoseconds += taut_now() - start;
}

void taut_add_evaluations(TautCall* call, int64_t stage, int64_t count) noexcept {
  call->kernel.counters[stage].evaluations += count;
}
