// The public face of the compiler: lowering, building, and calling a Kernel.
#include <fmt/format.h>
#include <llvm/ADT/SmallVector.h>

#include <chrono>

#include "codegen/build.h"
#include "codegen/cpu/jit.h"
#include "codegen/kernel_image.h"
#include "codegen/views.h"
#include "lower/visit.h"
#include "runtime/array.h"
#include "runtime/call.h"
#include "runtime/gpu/cuda_call.h"
#include "runtime/gpu/streams.h"
#include "runtime/parallel.h"
#include "runtime/run_compiler.h"
#include "runtime/scalars.h"
#include "runtime/simulator/simulated_call.h"
#include "runtime/simulator/traffic.h"

namespace taut {
namespace detail {

// A kernel's code for arguments of some layouts.
struct KernelVariant {
  std::shared_ptr<const LoopProgram> program;
  std::vector<ArrayLayout> layouts;
  std::vector<TautArray> constants;
  std::shared_ptr<void> entry;
  mutable KernelState state;
  const KernelVariant* older = nullptr;

  void enter(const TautArray* arguments, int64_t* shapes, Location where) const {
    const DefaultFloatSettings default_floats;
    TautCall call{.kernel = state};
    if (reinterpret_cast<TautEntry>(entry.get())(&call, arguments, constants.data(), shapes) != 0) call.raise(where);
  }

  void run(std::span<const View* const> views, TautArray* arguments, Location where) const {
    program->target.device == Device::cpu ? enter(arguments, nullptr, where) : run_on_gpu(views, arguments, where);
  }

  [[gnu::noinline]] void run_on_gpu(std::span<const View* const> views, TautArray* arguments, Location where) const {
    const DefaultFloatSettings default_floats;
    const auto host_plan = reinterpret_cast<TautEntry>(entry.get());
    TautCall call{.kernel = state};
    if (program->target.device == Device::simulated) {
      const BuildOptions& options = program->source.options;
      SimulatedCall device(state, {options.seed, options.profiled, program->is_only_sampled}, where);
      return device.run(call, host_plan, arguments, constants.data());
    }
    CudaCall device(state, stream_for(views, where), where);
    device.send_scalars(views, arguments);
    device.run(call, host_plan, arguments, constants.data());
  }
};

struct CompiledKernel {
  Signature signature;
  KernelVariant dense;
  // A list of those that calls have needed, which ends in `dense`. It takes no lock, so a fork finds none held.
  mutable std::atomic<const KernelVariant*> newest = &dense;

  ~CompiledKernel() {
    for (const KernelVariant* variant = newest; variant != &dense;) delete std::exchange(variant, variant->older);
  }
};

namespace {

// What the runtime must know of the routines and of the checks, which compiled code names by number.
void describe_to_runtime(const LoopProgram& program, KernelState& state) {
  state.routines = program.routines;
  for (const Label& label : program.labels) state.failures.push_back(std::get_if<Failure>(&label));
  if (program.is_checked || program.source.options.profiled) {
    state.counters = std::vector<StageCounters>(program.stages.size());
  }
}

void load_into(KernelVariant& variant, std::shared_ptr<const LoopProgram> program,
               const std::vector<std::string>& objects, int max_threads, Location where) {
  for (const Constant& constant : program->constants) {
    variant.constants.push_back({.data = constant.data.data(), .shape = constant.data.shape().data()});
  }
  variant.state.max_threads = max_threads;
  describe_to_runtime(*program, variant.state);
  variant.entry = link_in_process(*program, objects, where);
  variant.program = std::move(program);
}

int threads_for(const BuildOptions& options, Location where) {
  if (options.threads < 0) {
    refuse(where, {.cause = fmt::format("a kernel cannot have {} threads", options.threads),
                   .hint = "give a positive number, or 0 for all"});
  }
  return threads_granted(options.threads, where);
}

Kernel kernel_for(const Program& program, KernelImage* image, Location where) {
  auto kernel = std::make_shared<CompiledKernel>();
  for (const Parameter& parameter : program->parameters) kernel->signature.push_back(parameter.rule());
  const int threads = threads_for(program->source.options, where);
  std::vector<std::string> objects = compile_objects(*program.shared(), threads, where);
  load_into(kernel->dense, program.shared(), objects, threads, where);
  if (image && program->routines.empty() && !effects_of(program->body).calls_functions) {
    *image = {kernel->signature, program->labels, program->stages, program->timed_stages, std::move(objects)};
    for (const Constant& constant : program->constants) image->constants.push_back(constant.data);
  }
  return Kernel(kernel);
}

// An intrinsic, for one, may match the loops only if the rows of an array follow one another.
std::shared_ptr<const LoopProgram> lower_for_views(const LoopProgram& dense, const std::vector<ArrayLayout>& layouts,
                                                   Location where) try {
  return lower_for(dense.target, dense.source, layouts, where);
} catch (const InternalError&) {
  throw;
} catch (const Error& error) {
  refuse(where, {.cause = "the kernel's schedule does not suit arrays that are not dense: " + error.cause(),
                 .state = error.state(),
                 .hint = "pass a dense copy of each view"});
}

// Compiles it if no call has needed it yet. Threads that race each compile one, and both are kept.
const KernelVariant& variant_for(const CompiledKernel& kernel, const std::vector<ArrayLayout>& layouts,
                                 Location where) {
  for (const KernelVariant* variant = kernel.newest; variant != nullptr; variant = variant->older) {
    if (variant->layouts == layouts) return *variant;
  }
  std::unique_ptr<KernelVariant> fresh = run_compiler(where, [&] {
    auto variant = std::make_unique<KernelVariant>();
    variant->layouts = layouts;
    const std::shared_ptr<const LoopProgram> program = lower_for_views(*kernel.dense.program, layouts, where);
    const int threads = kernel.dense.state.max_threads;
    load_into(*variant, program, compile_objects(*program, threads, where), threads, where);
    return variant;
  });
  while (!kernel.newest.compare_exchange_weak(fresh->older, fresh.get())) continue;
  return *fresh.release();
}

[[gnu::noinline]] void run_strided(const CompiledKernel& kernel, std::span<const View* const> views, TautArray* passed,
                                   Location where) {
  const KernelVariant& variant = variant_for(kernel, layouts_of(kernel.signature, views), where);
  const std::vector<int64_t> strides = pass_strides(variant.layouts, views, passed);
  variant.run(views, passed, where);
}

void run_on(const CompiledKernel& kernel, std::span<const View* const> views, Location where) {
  llvm::SmallVector<TautArray, usual_arguments> passed;
  passed.resize_for_overwrite(views.size());
  if (pass_arguments(kernel.signature, views, passed.data(), where)) {
    kernel.dense.run(views, passed.data(), where);
  } else {
    run_strided(kernel, views, passed.data(), where);
  }
}

// In all the kernel's variants together.
int64_t counted(const CompiledKernel& kernel, size_t stage, std::atomic<int64_t> StageCounters::* counter) {
  int64_t total = 0;
  for (const KernelVariant* variant = kernel.newest; variant != nullptr; variant = variant->older) {
    total += variant->state.counters[stage].*counter;
  }
  return total;
}

double seconds_in(const CompiledKernel& kernel, size_t stage) {
  return std::chrono::duration<double>(std::chrono::nanoseconds(counted(kernel, stage, &StageCounters::nanoseconds)))
      .count();
}

AccessCounts accesses_of(const CompiledKernel& kernel, size_t stage) {
  const NoFork no_fork;
  AccessCounts total;
  for (const KernelVariant* variant = kernel.newest; variant != nullptr; variant = variant->older) {
    const std::scoped_lock lock(variant->state.counting);
    total += variant->state.counters[stage].accesses;
  }
  return total;
}

const View* view_or_null(const Array& array) { return array.defined() ? array.shared().get() : nullptr; }

}  // namespace

Kernel compile(const Program& program, Location where) {
  return run_compiler(where, [&] { return kernel_for(program, nullptr, where); });
}

Kernel build_with_image(const Schedule& schedule, const std::vector<Tensor>& arguments, const BuildOptions& options,
                        KernelImage* image, Location where) {
  const Program program = lower(schedule, arguments, options, where);
  return run_compiler(where, [&] { return kernel_for(program, image, where); });
}

Kernel kernel_from(const KernelImage& image, const BuildOptions& options, Location where) {
  const auto program = std::make_shared<LoopProgram>(
      LoopProgram{.target = {}, .stages = image.stages, .labels = image.labels, .timed_stages = image.timed_stages});
  program->source.options = options;
  for (const Array& data : image.constants) program->constants.push_back({nullptr, data});
  return run_compiler(where, [&] {
    const auto kernel = std::make_shared<CompiledKernel>();
    kernel->signature = image.signature;
    load_into(kernel->dense, program, image.objects, threads_for(options, where), where);
    return Kernel(kernel);
  });
}

const Signature& signature_of(const Kernel& kernel) { return kernel->signature; }

void run_on_views(const Kernel& kernel, std::span<const View* const> views) { run_on(*kernel.shared(), views, {}); }

std::vector<int64_t> output_extents(const Kernel& kernel, std::span<const View* const> views, Location where) {
  llvm::SmallVector<TautArray, usual_arguments> passed(views.size());
  std::vector<int64_t> extents = pass_shapes(kernel->signature, views, passed.data(), where);
  kernel->dense.enter(passed.data(), extents.data(), where);
  return extents;
}

}  // namespace detail

using namespace detail;

Program lower(const Schedule& schedule, const std::vector<Tensor>& arguments, const BuildOptions& options,
              Location where) {
  return run_compiler(where, [&] {
    return Program(lower_for(find_target(options.cpu, where), {schedule.shared(), arguments, options}, {}, where));
  });
}

Kernel build(const Schedule& schedule, const std::vector<Tensor>& arguments, const BuildOptions& options,
             Location where) {
  return compile(lower(schedule, arguments, options, where), where);
}

void Kernel::call(std::span<const Array* const> arrays, Location where) const {
  llvm::SmallVector<const View*, usual_arguments> views;
  for (const Array* array : arrays) views.push_back(view_or_null(*array));
  run_on(*shared(), views, where);
}

void Kernel::call_with_numbers(std::span<const CallArgument> arguments, Location where) const {
  const CompiledKernel& kernel = *shared();
  check_argument_count(kernel.signature, arguments.size(), where);
  const DefaultFloatSettings default_floats;
  llvm::SmallVector<std::pair<View, uint64_t>, usual_arguments> numbers(arguments.size());
  llvm::SmallVector<const View*, usual_arguments> views;
  for (size_t i = 0; i < arguments.size(); ++i) {
    auto& [view, element] = numbers[i];
    if (!arguments[i].array) view = view_of_number(kernel.signature, i, arguments[i].number, element, where);
    views.push_back(arguments[i].array ? view_or_null(*arguments[i].array) : &view);
  }
  run_on(kernel, views, where);
}

std::vector<std::vector<int64_t>> Kernel::output_shapes(const std::vector<std::vector<int64_t>>& input_shapes,
                                                        Location where) const {
  const Signature& signature = shared()->signature;
  const auto inputs = std::ranges::count(signature, false, &ArgumentRule::is_output);
  if (inputs != std::ssize(input_shapes)) {
    refuse(where, {.cause = fmt::format("the kernel has {} inputs, but got {} shapes", inputs, input_shapes.size()),
                   .hint = "give one for each input, and none for the outputs"});
  }
  std::vector<View> views(signature.size());
  std::vector<const View*> arrays(signature.size());
  auto shape = input_shapes.begin();
  for (size_t i = 0; i < signature.size(); ++i) {
    if (signature[i].is_output) continue;
    views[i] = {.shape = *shape++, .type = signature[i].type};
    views[i].bytes = bytes_of(argument_name(signature, i), views[i].shape, views[i].type, where);
    arrays[i] = &views[i];
  }
  const std::vector<int64_t> extents = output_extents(*this, arrays, where);
  std::vector<std::vector<int64_t>> shapes;
  for (const int64_t* next = extents.data(); const ArgumentRule& rule : signature) {
    if (!rule.is_output) continue;
    shapes.emplace_back(next, next + rule.shape.size());
    next += rule.shape.size();
  }
  return shapes;
}

void Kernel::run(const std::vector<Array>& arrays, Location where) const {
  llvm::SmallVector<const Array*, usual_arguments> pointers;
  for (const Array& array : arrays) pointers.push_back(&array);
  call(pointers, where);
}

// The IR is large, so a Kernel does not keep it, but makes it again.
std::string Kernel::llvm_ir() const {
  return run_compiler({}, [&] { return llvm_ir_of(*shared()->dense.program); });
}

std::string Kernel::assembly() const {
  return run_compiler({}, [&] { return assembly_of(*shared()->dense.program); });
}

std::vector<StageProfile> Kernel::profile(Location where) const {
  const CompiledKernel& kernel = *shared();
  if (!kernel.dense.program->is_checked) {
    refuse(where, {.cause = "this kernel keeps no profile", .hint = "build it with {.checked = true}"});
  }
  std::vector<StageProfile> stages;
  for (const ProgramStage& stage : kernel.dense.program->stages) {
    const size_t number = stages.size();
    stages.push_back({stage.name, counted(kernel, number, &StageCounters::evaluations), seconds_in(kernel, number)});
  }
  return stages;
}

std::vector<StageTime> Kernel::stage_times(Location where) const {
  const CompiledKernel& kernel = *shared();
  const LoopProgram& program = *kernel.dense.program;
  if (!program.source.options.profiled) {
    refuse(where, {.cause = "this kernel does not time its stages", .hint = "build it with {.profiled = true}"});
  }
  std::vector<StageTime> stages;
  for (const auto& [number, place] : program.timed_stages) {
    stages.push_back({program.stages[number].name, place, seconds_in(kernel, number),
                      counted(kernel, number, &StageCounters::operations),
                      counted(kernel, number, &StageCounters::bytes), accesses_of(kernel, number)});
  }
  return stages;
}

}  // namespace taut
