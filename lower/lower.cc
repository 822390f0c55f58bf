// The pipeline from a schedule to a host plan and units. lower/passes.h says what each pass does.
#include "lower/check_sizes.h"
#include "lower/equal_stages.h"
#include "lower/gpu/passes.h"
#include "lower/gpu/support.h"
#include "lower/in_place.h"
#include "lower/passes.h"
#include "lower/program.h"
#include "lower/signature.h"
#include "lower/statements.h"
#include "runtime/parallel.h"
#include "schedule/has_work.h"

namespace taut::detail {
namespace {

// The first form of the program: each nest of the plan as plain loops, with an If for each guard.
void write_statements(const Plan& plan, const Arguments& arguments, LoopProgram& program, Location where) {
  std::vector<Expr> checks;
  const BufferMap buffers(plan, bind_arguments(plan, arguments, program, checks, where));
  program.body = StatementBuilder(plan, buffers, program).whole_program();
  std::ranges::copy(check_sizes(plan, buffers, program), std::back_inserter(checks));
  for (Parameter& parameter : program.parameters) parameter.device = program.target.device;
  std::vector<Stmt> preconditions;
  for (const Expr& check : checks) preconditions.emplace_back(Evaluate{check});
  program.preconditions = block(std::move(preconditions));
  program.has_work = has_work(plan.schedule.outputs);
}

// Applies passes one after another.
struct Pipeline {
  Stmt stmt;
  const Verifier& verify;

  void operator()(auto pass, const auto&... arguments) {
    const Stmt before = std::exchange(stmt, stmt.empty() ? stmt : pass(stmt, arguments...));
    if (!stmt.same_as(before)) verify(stmt);
  }
};

void run_cpu_passes(Pipeline& run, const LoopProgram& program) {
  // Shape the loops, so that most iterations need no guard.
  run(limit_lanes);
  run(peel_streams);
  run(name_data_bounds);
  run(trim_loops);
  run(simplify_statement, Facts());
  run(partition_loops);
  run(cut_at_wraps);

  // Write the bodies out as they will be emitted.
  run(unroll_loops);
  run(branch_on_selects);
  run(simplify_statement, Facts());
  run(merge_prefetches, program.target);
  run(mask_lanes);
  run(group_products, program.target);
  run(program.is_checked ? check_accesses : unmask_safe_loads);
  run(flatten_select_chains);
  run(fuse_bundles);
  run(narrow_means);
  run(narrow_lanes);
}

void run_gpu_passes(Pipeline& run, const LoopProgram& program) {
  // Shape the loops. Run one after another, they would still give the right result.
  run(form_launches);
  run(limit_lanes);
  run(name_data_bounds);
  run(trim_loops);
  run(simplify_statement, Facts());
  run(branch_on_selects);
  run(mask_lanes);
  run(unroll_lanes);
  run(partition_loops);
  run(unroll_loops);
  run(simplify_statement, Facts());
  run(flatten_select_chains);

  // Make them a program that all threads run at once.
  run(place_buffers, program);
  run(place_barriers);
  run(expand_double_functions);
  run(narrow_offsets);
}

Stmt run_passes(const Stmt& stmt, const LoopProgram& program, const Verifier& verify) {
  Pipeline run{stmt, verify};
  if (program.source.options.profiled) run(measure_work);
  program.target.device == Device::cpu ? run_cpu_passes(run, program) : run_gpu_passes(run, program);
  return run.stmt;
}

// A few statements are not worth waking a thread for.
int threads_to_lower(const LoopProgram& program, Location where) {
  constexpr size_t least_statements = 4;
  const auto* root = program.body.as<Block>();
  if (!root || root->statements.size() < least_statements) return 1;
  return threads_granted(program.source.options.threads, where);
}

}  // namespace

std::shared_ptr<LoopProgram> lower_for(const Target& target, const ProgramSource& source,
                                       const std::vector<ArrayLayout>& layouts, Location where) {
  const BuildOptions& options = source.options;
  const auto program = std::make_shared<LoopProgram>(LoopProgram{.target = target, .is_checked = options.checked});
  if (options.device != Device::cpu) {
    program->target = {.cpu = target.cpu, .instructions = {.fma = true}, .device = options.device};
    program->gpu = find_gpu_architecture(options.gpu, where);
  }
  check_device_can_run(*source.schedule, options, where);
  if (options.strict_floats) program->target.instructions.fma = false;
  Arguments arguments = lay_out_arguments(*source.schedule, source.arguments, layouts, where);
  share_buffers(*source.schedule, options.in_place, arguments, where);
  const std::shared_ptr<Plan> plan = infer_plan(*source.schedule, options.bounds, arguments.views);
  for (const InPlace& update : options.in_place) check_in_place(*plan, update, where);
  write_statements(*plan, arguments, *program, where);
  program->source = {std::make_shared<ScheduleData>(std::move(plan->schedule)), source.arguments, options};
  const StmtFunction passes = [&, verify = Verifier(*program)](const Stmt& stmt) {
    return run_passes(stmt, *program, verify);
  };
  // The checks of a checked program follow each buffer from its start, and quote its name.
  program->body = options.checked ? passes(program->body)
                                  : lower_each_kind_once(program->body, passes, threads_to_lower(*program, where));
  outline_units(*program, where);
  return program;
}

}  // namespace taut::detail
