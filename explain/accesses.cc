// Runs a few blocks of each launch on the simulated device, with all inputs 0.
#include "explain/accesses.h"

#include <fmt/format.h>

#include "codegen/build.h"
#include "explain/explain.h"
#include "lower/program.h"
#include "runtime/run_compiler.h"

namespace taut::detail {
namespace {

bool is_for_gpu(const StageData* stage) {
  return stage->has_loop(LoopKind::gpu_blocks) || stage->has_loop(LoopKind::gpu_threads);
}

// A size that is no extent of an input gets an empty one of its own.
std::vector<Tensor> arguments_of(const ScheduleData& schedule) {
  std::vector<Tensor> arguments;
  std::vector<Expr> exprs;
  for (const StageData* stage : schedule.in_order()) {
    if (stage->formula.is<Formula::Placeholder>()) arguments.push_back(stage->tensor());
    std::ranges::copy(stage->definition->shape, std::back_inserter(exprs));
    std::ranges::copy(stage->formula.expressions(), std::back_inserter(exprs));
  }
  for (const Expr& variable : find_all(exprs, Op::variable)) {
    if (is_size(variable)) arguments.push_back(placeholder({variable, 0}, DType::u8, "size"));
  }
  arguments.insert(arguments.end(), schedule.outputs.begin(), schedule.outputs.end());
  return arguments;
}

}  // namespace

void count_accesses(const Schedule& schedule, const BoundOptions& bounds, const Sizes& sizes, Explanation& explanation,
                    Location where) {
  if (std::ranges::none_of(schedule->in_order(), is_for_gpu)) return;
  const std::vector<Tensor> arguments = arguments_of(*schedule.shared());
  const BuildOptions options{.bounds = bounds, .profiled = true, .device = Device::simulated, .gpu = "sm_90"};
  const std::shared_ptr<LoopProgram> program =
      run_compiler(where, [&] { return lower_for(find_target(), {schedule.shared(), arguments, options}, {}, where); });
  program->is_only_sampled = true;
  const Kernel kernel = compile(Program(program), where);
  std::vector<Array> arrays;
  for (const Tensor& argument : arguments) {
    arrays.emplace_back(sizes.values_of(argument.shape()), argument.dtype(), where);
  }
  kernel.run(arrays, where);

  auto stage = explanation.stages.begin();
  for (const StageTime& counted : kernel.stage_times(where)) {
    const auto is_it = [&](const StageExplanation& other) {
      return other.tensor->name == counted.name && !other.accesses;
    };
    const auto found = std::find_if(stage, explanation.stages.end(), is_it);
    if (found != explanation.stages.end()) (stage = found)->accesses = counted.accesses;
  }
}

std::string accesses_text(const AccessCounts& counts) {
  return fmt::format(
      "a few of its blocks load {} sectors (at least {}) and store {} (at least {}); their {} accesses to shared "
      "memory "
      "have {} bank conflicts",
      with_commas(counts.loaded_sectors), with_commas(counts.least_loaded_sectors), with_commas(counts.stored_sectors),
      with_commas(counts.least_stored_sectors), with_commas(counts.shared_accesses),
      with_commas(counts.bank_conflicts));
}

}  // namespace taut::detail
