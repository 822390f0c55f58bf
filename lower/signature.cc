#include "lower/signature.h"

#include "runtime/limits.h"
#include "runtime/refuse.h"
#include "te/print.h"

namespace taut::detail {
namespace {

BufferRef buffer_for(const Tensor& tensor) {
  const auto buffer = new_buffer(tensor.name(), tensor.dtype(), product_of(tensor.shape()));
  if (tensor->formula.kind != Formula::Kind::input) buffer->skew = new_variable(tensor.name() + ".skew");
  return buffer;
}

void check_argument(const Tensor& argument, const Plan& plan, bool is_repeated, Location where) {
  if (!argument.defined()) refuse(where, {.cause = "an argument is null", .hint = "assign to it first"});
  if (is_repeated) refuse(where, {.cause = argument.name() + " is an argument twice", .hint = "list it once"});
  if (argument->formula.data.defined()) {
    refuse(where, {.cause = argument.name() + " is a constant, which the kernel holds",
                   .hint = "leave it out of the arguments"});
  }
  if (argument->formula.kind != Formula::Kind::input && !contains(plan.schedule.outputs, argument)) {
    refuse(where,
           {.cause = fmt::format("the argument {} is neither an input nor an output of the schedule", argument.name()),
            .hint = "list it among the outputs of the Schedule"});
  }
}

void check_sizes_are_bound(const Plan& plan, const std::vector<Tensor>& arguments, const std::vector<Expr>& bound,
                           Location where) {
  const auto check_all = [&](const std::vector<Expr>& exprs, const std::string& user) {
    for (const Expr& e : exprs) {
      for (const Node* variable : e->variables) {
        if (!is_size(variable) ||
            std::ranges::any_of(bound, [&](const Expr& size) { return size.shared().get() == variable; })) {
          continue;
        }
        refuse(where, {.cause = fmt::format("{} uses the size {}, which is not an extent of any argument", user,
                                            variable->symbol->name),
                       .hint = "let it stand alone in the shape of an input or an output"});
      }
    }
  };
  for (const Tensor& argument : arguments) check_all(argument.shape(), argument.name());
  for (const StageData* stage : plan.order) {
    check_all(stage->definition->shape, stage->name());
    check_all(stage->formula.expressions(), stage->name());
  }
}

}  // namespace

std::unordered_map<Tensor, BufferRef> bind_arguments(const Plan& plan, const std::vector<Tensor>& arguments,
                                                     LoopProgram& program, std::vector<Expr>& checks, Location where) {
  std::unordered_map<Tensor, BufferRef> buffers;
  std::vector<Expr> sizes;
  std::vector<Expr> agreements;
  for (const Tensor& argument : arguments) {
    check_argument(argument, plan, buffers.contains(argument), where);
    Parameter parameter{buffers[argument] = buffer_for(argument), argument.shape(), shape_text(argument.shape()),
                        contains(plan.schedule.outputs, argument)};
    for (size_t d = 0; d < parameter.shape.size(); ++d) {
      Expr& extent = parameter.shape[d];
      if (extent->op == Op::constant) continue;
      const std::string start =
          escape_braces(fmt::format("axis {} of the array for {} has extent ", d, argument.name()));
      if (extent->op == Op::variable && !contains(sizes, extent)) {
        sizes.push_back(extent);
        checks.push_back(check(extent <= max_size_var,
                               located(where, fmt::format("{}{{}}, above the limit of {}", start, max_size_var)),
                               {extent}));
        continue;
      }
      const Expr wanted = std::exchange(extent, new_variable(fmt::format("{}.extent{}", argument.name(), d)));
      const std::string message =
          fmt::format("{}{{}}, but its shape {} makes that {{}}\n  hint: pass arrays whose sizes agree", start,
                      escape_braces(parameter.shape_text));
      agreements.push_back(check(extent == wanted, located(where, message), {extent, wanted}));
    }
    program.parameters.push_back(std::move(parameter));
  }
  checks.insert(checks.end(), agreements.begin(), agreements.end());

  std::vector<Tensor> needed = plan.schedule.outputs;
  for (const StageData* stage : plan.order) {
    const Tensor tensor = stage->tensor();
    if (stage->formula.data.defined()) {
      program.constants.push_back({buffers[tensor] = buffer_for(tensor), stage->formula.data});
    } else if (stage->is_input()) {
      needed.push_back(tensor);
    }
  }
  for (const Tensor& tensor : needed) {
    if (buffers.contains(tensor)) continue;
    refuse(where, {.cause = fmt::format("{} is missing from the arguments", tensor.name()),
                   .hint = "list every input and every output"});
  }
  check_sizes_are_bound(plan, arguments, sizes, where);
  return buffers;
}

}  // namespace taut::detail
