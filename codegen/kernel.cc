// The public face of the compiler: lowering, building, and calling a Kernel.
#include <llvm/ADT/SmallVector.h>

#include <chrono>

#include "codegen/build.h"
#include "codegen/cpu/jit.h"
#include "lower/visit.h"
#include "runtime/array.h"
#include "runtime/call.h"
#include "runtime/parallel.h"
#include "runtime/run_compiler.h"
#include "runtime/signature.h"

namespace taut {
namespace detail {

struct CompiledKernel {
  Program program;
  Signature signature;
  std::vector<TautArray> constants;
  std::shared_ptr<void> entry;
  mutable KernelState state;
};

namespace {

// What the runtime must know of the extern stages and of the checks, which compiled code names by number.
void describe_to_runtime(const LoopProgram& program, KernelState& state) {
  const auto operands_of = [](const std::vector<ShapedBuffer>& buffers) {
    std::vector<ExternStage::Operand> operands;
    for (const auto& [buffer, shape] : buffers) operands.push_back({.type = buffer->type, .rank = shape.size()});
    return operands;
  };
  visit(program.body, [&](const Stmt& stmt) {
    const auto* call = stmt.as<CallExtern>();
    if (call == nullptr) return;
    state.extern_stages[call->stage] = {program.stages.at(call->stage), call->function, operands_of(call->inputs),
                                        operands_of(call->outputs)};
  });
  for (const Label& label : program.labels) state.failures.push_back(std::get_if<Failure>(&label));
  if (program.is_checked) state.counters = std::vector<StageCounters>(program.stages.size());
}

std::shared_ptr<void> entry_of(const LoopProgram& program, int max_threads, Location where) {
  switch (program.target.device) {
    case Device::cpu: return compile_in_process(program, max_threads, where);
  }
  unreachable();
}

Kernel kernel_for(const Program& program, Location where) {
  auto kernel = std::make_shared<CompiledKernel>();
  kernel->program = program;
  for (const Parameter& parameter : program->parameters) kernel->signature.push_back(parameter.rule());
  for (const Constant& constant : program->constants) {
    kernel->constants.push_back({.data = constant.data.data(), .shape = constant.data.shape().data()});
  }
  kernel->state.max_threads = max_threads_from_environment(where);
  describe_to_runtime(*program.shared(), kernel->state);
  kernel->entry = entry_of(*program.shared(), kernel->state.max_threads, where);
  return Kernel(kernel);
}

}  // namespace

Kernel compile(const Program& program, Location where) {
  return run_compiler(where, [&] { return kernel_for(program, where); });
}

}  // namespace detail

using namespace detail;

Program lower(const Schedule& schedule, const std::vector<Tensor>& arguments, const BuildOptions& options,
              Location where) {
  return run_compiler(
      where, [&] { return Program(lower_for(find_target(options.cpu, where), schedule, arguments, options, where)); });
}

Kernel build(const Schedule& schedule, const std::vector<Tensor>& arguments, const BuildOptions& options,
             Location where) {
  return compile(lower(schedule, arguments, options, where), where);
}

void Kernel::call(std::span<const Array* const> arrays, Location where) const {
  const CompiledKernel& kernel = *shared();
  llvm::SmallVector<TautArray, usual_arguments> arguments;
  arguments.resize_for_overwrite(arrays.size());
  llvm::SmallVector<const View*, usual_arguments> views;
  for (const Array* array : arrays) views.push_back(array->defined() ? array->shared().get() : nullptr);
  pass_arguments(kernel.signature, views, arguments.data(), where);
  const DefaultFloatSettings default_floats;
  TautCall call{.kernel = kernel.state};
  if (reinterpret_cast<TautEntry>(kernel.entry.get())(&call, arguments.data(), kernel.constants.data()) != 0) {
    call.raise(where);
  }
}

void Kernel::run(const std::vector<Array>& arrays, Location where) const {
  llvm::SmallVector<const Array*, usual_arguments> pointers;
  for (const Array& array : arrays) pointers.push_back(&array);
  call(pointers, where);
}

// The IR is large, so a Kernel does not keep it, but makes it again.
std::string Kernel::llvm_ir() const {
  return run_compiler({}, [&] { return llvm_ir_of(*shared()->program.shared()); });
}

std::string Kernel::assembly() const {
  return run_compiler({}, [&] { return assembly_of(*shared()->program.shared()); });
}

std::vector<StageProfile> Kernel::profile(Location where) const {
  const CompiledKernel& kernel = *shared();
  if (!kernel.program->is_checked) {
    refuse(where, {.cause = "this kernel keeps no profile", .hint = "build it with {.checked = true}"});
  }
  std::vector<StageProfile> stages;
  for (const auto& [evaluations, nanoseconds] : kernel.state.counters) {
    stages.push_back({.name = kernel.program->stages[stages.size()],
                      .evaluations = evaluations,
                      .seconds = std::chrono::duration<double>(std::chrono::nanoseconds(nanoseconds)).count()});
  }
  return stages;
}

}  // namespace taut
