#include "runtime/call.h"

#include <fmt/format.h>

#include <array>
#include <chrono>
#include <cstdarg>
#include <exception>
#include <string_view>

#include "runtime/parallel.h"

namespace taut::detail {
namespace {

// Not fmt::format, which throws at a stray brace in a user's message.
std::string fill_in(std::string_view message, const std::vector<std::string>& details) {
  std::string text;
  for (size_t next = 0; !message.empty();) {
    if (message.starts_with("{}") && next < details.size()) {
      text += details[next++];
      message.remove_prefix(2);
    } else {
      text += message.front();
      message.remove_prefix(message.starts_with("{{") || message.starts_with("}}") ? 2 : 1);
    }
  }
  return text;
}

std::vector<Array> wrap_all(const std::vector<ExternStage::Operand>& operands, const TautArray* arrays) {
  std::vector<Array> wrapped;
  for (const auto& [type, rank] : operands) {
    const auto& [data, shape] = arrays[wrapped.size()];
    wrapped.push_back(Array::wrap(data, {shape, shape + rank}, type));
  }
  return wrapped;
}

// Turns an exception into a failure of the call.
template <class Action>
TautStatus contain_exceptions(TautCall* call, std::string_view kind, std::string_view name, const Action& action) {
  try {
    action();
  } catch (const std::exception& error) {
    call->fail(fmt::format("{}{} failed: {}", kind, name, error.what()));
  } catch (...) {
    call->fail(fmt::format("{}{} threw something that is not a std::exception", kind, name));
  }
  return call->status();
}

}  // namespace

std::span<const RuntimeFunction> runtime_functions() {
  static const auto functions = std::to_array<RuntimeFunction>({
      {"taut_parallel_for", reinterpret_cast<void*>(taut_parallel_for)},
      {"taut_acquire_scratch", reinterpret_cast<void*>(taut_acquire_scratch)},
      {"taut_release_scratch", reinterpret_cast<void*>(taut_release_scratch)},
      {"taut_fail", reinterpret_cast<void*>(taut_fail)},
      {"taut_run_extern_stage", reinterpret_cast<void*>(taut_run_extern_stage)},
      {"taut_now", reinterpret_cast<void*>(taut_now)},
      {"taut_add_time", reinterpret_cast<void*>(taut_add_time)},
      {"taut_add_evaluations", reinterpret_cast<void*>(taut_add_evaluations)},
  });
  return functions;
}

}  // namespace taut::detail

TautStatus taut_parallel_for(TautCall* call, TautTask task, void* closure, int64_t begin, int64_t end) noexcept {
  const auto run_range = [&](int64_t first, int64_t last) {
    if (!call->failed) task(call, closure, first, last);
  };
  return taut::detail::contain_exceptions(call, "a parallel loop", "", [&] {
    taut::detail::parallel_for(begin, end, call->kernel.max_threads, std::cref(run_range));
  });
}

void* taut_acquire_scratch(TautCall* call, int64_t bytes, int64_t alignment, const char* name) noexcept {
  void* memory = call->kernel.scratch.acquire(bytes, alignment);
  if (memory == nullptr) call->fail(fmt::format("out of memory for the {} bytes of {}", bytes, name));
  return memory;
}

void taut_release_scratch(TautCall* call, void* memory) noexcept { call->kernel.scratch.release(memory); }

void taut_fail(TautCall* call, const char* message, const char* kinds, ...) noexcept {
  std::vector<std::string> details;
  va_list numbers;
  va_start(numbers, kinds);
  for (const char kind : std::string_view(kinds)) {
    details.push_back(kind == 'u' ? std::to_string(va_arg(numbers, uint64_t))
                                  : std::to_string(va_arg(numbers, int64_t)));
  }
  va_end(numbers);
  call->fail(taut::detail::fill_in(message, details));
}

TautStatus taut_run_extern_stage(TautCall* call, int64_t index, const TautArray* arrays) noexcept {
  using taut::detail::wrap_all;
  const taut::detail::ExternStage& stage = call->kernel.extern_stages[index];
  return taut::detail::contain_exceptions(call, "the extern stage ", stage.name, [&] {
    stage.function(wrap_all(stage.inputs, arrays), wrap_all(stage.outputs, arrays + stage.inputs.size()));
  });
}

int64_t taut_now() noexcept {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

void taut_add_time(TautCall* call, int64_t stage, int64_t start) noexcept {
  call->kernel.counters[stage].nanoseconds += taut_now() - start;
}

void taut_add_evaluations(TautCall* call, int64_t stage, int64_t count) noexcept {
  call->kernel.counters[stage].evaluations += count;
}
