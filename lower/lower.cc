// The pipeline from a schedule to the loop IR.
#include <taut/kernel.h>

#include "lower/capacity.h"
#include "lower/passes.h"
#include "lower/signature.h"
#include "lower/statements.h"

namespace taut {

using namespace detail;

namespace {

Stmt simplify(const Stmt& root) { return simplify_statement(root, Facts()); }

void write_statements(const Plan& plan, const std::vector<Tensor>& arguments, LoopProgram& program, Location where) {
  std::vector<Expr> checks;
  const Memory memory(plan, bind_arguments(plan, arguments, program, checks, where));
  program.body = StatementBuilder(plan, memory, program).whole_program();
  std::ranges::copy(check_capacities(plan, memory, program.body), std::back_inserter(checks));
  std::vector<Stmt> preconditions;
  for (const Expr& check : checks) preconditions.emplace_back(Evaluate{check});
  program.preconditions = block(std::move(preconditions));
}

}  // namespace

Program lower(const Schedule& schedule, const std::vector<Tensor>& arguments, const BuildOptions& options,
              Location where) {
  const auto program = std::make_shared<LoopProgram>();
  program->options = options;
  write_statements(*infer_bound(schedule).shared(), arguments, *program, where);
  for (const auto pass : {
           limit_lanes,
           peel_streams,
           trim_loops,
           simplify,
           partition_loops,
           cut_at_wraps,
           unroll_loops,
           branch_on_selects,
           simplify,
           merge_prefetches,
           mask_lanes,
           options.checked ? check_accesses : unmask_safe_loads,
           fuse_bundles,
       }) {
    const Stmt before = std::exchange(program->body, pass(program->body));
    if (!program->body.same_as(before)) verify(*program);
  }
  return Program(program);
}

}  // namespace taut
