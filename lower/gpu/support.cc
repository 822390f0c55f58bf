#include "lower/gpu/support.h"

#include <fmt/format.h>

#include "schedule/accelerator_primitives.h"
#include "schedule/legality.h"

namespace taut::detail {
namespace {

void check_cpu_can_run(const StageData& stage) {
  const char* hint = "build it for the device cuda or simulated";
  for (const Leaf& loop : stage.leaves) {
    if (is_on_gpu(loop.kind)) refuse_mark(stage, loop, "the kernel is built for a CPU", hint);
  }
  if (stage.uses_tensor_cores()) refuse_tensorize(stage, "a CPU has no tensor cores", hint);
}

void check_gpu_can_run(const StageData& stage) {
  const auto calls = [](const Expr& e) { return e->has_call; };
  if (stage.formula.is<Formula::Extern>() || std::ranges::any_of(stage.formula.expressions(), calls) ||
      std::ranges::any_of(stage.formula.combiner().combine, calls) ||
      std::ranges::any_of(stage.formula.combiner().finish, calls)) {
    refuse(stage.definition->where, {.cause = stage.name() + " calls a function of the CPU, which a GPU cannot",
                                     .hint = "define it with compute, or build the stages round it as two kernels"});
  }
  for (const Leaf& loop : stage.leaves) {
    if (loop.kind == LoopKind::parallel) {
      refuse_mark(stage, loop, "the kernel is built for a GPU", "use gpu_blocks or gpu_threads");
    }
    if (loop.prefetches.empty()) continue;
    refuse(loop.prefetches[0].where, {.cause = stage.name() + ".prefetch(): the kernel is built for a GPU",
                                      .hint = "give a cache_read in \"shared\" threads and a ring_buffer instead"});
  }
  if (stage.storage.streamed) {
    refuse(*stage.storage.streamed,
           {.cause = stage.name() + ".stream_stores(): the kernel is built for a GPU", .hint = "drop this directive"});
  }
  if (stage.storage.engine) refuse_engine(stage, "a GPU cannot call an engine", "drop this directive");
  if (stage.tensorized && !stage.uses_tensor_cores()) {
    refuse_tensorize(stage, "a GPU cannot call its function", "use tensor_core, or drop this directive");
  }
}

}  // namespace

void check_device_can_run(const ScheduleData& schedule, const BuildOptions& options, Location where) {
  const bool is_for_cpu = options.device == Device::cpu;
  if (is_for_cpu && !options.gpu.empty()) {
    refuse(where, {.cause = fmt::format("the kernel is built for a CPU, but given the GPU \"{}\"", options.gpu),
                   .hint = "set the device to cuda or simulated"});
  }
  if (!is_for_cpu && options.checked) {
    refuse(where, {.cause = "a kernel for a GPU cannot be checked",
                   .hint = "build it for the simulated device, which checks every access"});
  }
  for (const StageData* stage : schedule.in_order()) is_for_cpu ? check_cpu_can_run(*stage) : check_gpu_can_run(*stage);
}

}  // namespace taut::detail
