// The parts of runtime/abi.h that only a kernel compiled in this process needs.
#include <array>

#include "runtime/array.h"
#include "runtime/call.h"
#include "runtime/strides.h"

namespace taut::detail {
namespace {

std::vector<Array> wrap_all(const std::vector<ExternStage::Operand>& operands, const TautArray* arrays) {
  std::vector<Array> wrapped;
  for (const auto& [type, rank, is_strided] : operands) {
    const auto& [data, shape] = arrays[wrapped.size()];
    char* first = static_cast<char*>(data) + (is_strided ? shape[2 * rank] * byte_size(type) : 0);
    View view = view_of("the array", first, {shape, rank}, type, Location::current());
    if (is_strided) set_strides("the array", view, shape + rank, Location::current());
    wrapped.push_back(wrap_view(view, {}));
  }
  return wrapped;
}

}  // namespace

std::span<const RuntimeFunction> runtime_functions() {
  static const auto functions = std::to_array<RuntimeFunction>({
      {"taut_parallel_for", reinterpret_cast<void*>(taut_parallel_for)},
      {"taut_acquire_scratch", reinterpret_cast<void*>(taut_acquire_scratch)},
      {"taut_release_scratch", reinterpret_cast<void*>(taut_release_scratch)},
      {"taut_fail", reinterpret_cast<void*>(taut_fail)},
      {"taut_fail_by_number", reinterpret_cast<void*>(taut_fail_by_number)},
      {"taut_run_extern_stage", reinterpret_cast<void*>(taut_run_extern_stage)},
      {"taut_now", reinterpret_cast<void*>(taut_now)},
      {"taut_add_time", reinterpret_cast<void*>(taut_add_time)},
      {"taut_add_evaluations", reinterpret_cast<void*>(taut_add_evaluations)},
  });
  return functions;
}

}  // namespace taut::detail

void taut_fail_by_number(TautCall* call, int64_t failure, const char* kinds, ...) noexcept {
  va_list numbers;
  va_start(numbers, kinds);
  call->fail([&] {
    call->details = taut::detail::details_in(kinds, numbers);
    call->check = call->kernel.failures[failure];
  });
  va_end(numbers);
}

TautStatus taut_run_extern_stage(TautCall* call, int64_t stage, const TautArray* arrays) noexcept {
  using taut::detail::wrap_all;
  const taut::detail::ExternStage& callee = call->kernel.extern_stages.at(stage);
  return call->contain_exceptions("the extern stage ", callee.name, [&] {
    callee.function(wrap_all(callee.inputs, arrays), wrap_all(callee.outputs, arrays + callee.inputs.size()));
  });
}
