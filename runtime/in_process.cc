// The parts of runtime/abi.h that only a kernel compiled in this process needs.
#include <array>

#include "runtime/array.h"
#include "runtime/call.h"

namespace taut::detail {
namespace {

std::vector<Array> wrap_all(const std::vector<ExternStage::Operand>& operands, const TautArray* arrays) {
  std::vector<Array> wrapped;
  for (const auto& [type, rank] : operands) {
    const auto& [data, shape] = arrays[wrapped.size()];
    wrapped.push_back(wrap_array(data, {shape, shape + rank}, type, {}, Location::current()));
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
      {"taut_run_extern_stage", reinterpret_cast<void*>(taut_run_extern_stage)},
      {"taut_now", reinterpret_cast<void*>(taut_now)},
      {"taut_add_time", reinterpret_cast<void*>(taut_add_time)},
      {"taut_add_evaluations", reinterpret_cast<void*>(taut_add_evaluations)},
  });
  return functions;
}

}  // namespace taut::detail

TautStatus taut_run_extern_stage(TautCall* call, int64_t index, const TautArray* arrays) noexcept {
  using taut::detail::wrap_all;
  const taut::detail::ExternStage& stage = call->kernel.extern_stages[index];
  return call->contain_exceptions("the extern stage ", stage.name, [&] {
    stage.function(wrap_all(stage.inputs, arrays), wrap_all(stage.outputs, arrays + stage.inputs.size()));
  });
}
