// Checks a kernel's arguments, and finds where its sizes come from. For the arguments A(n, m) and B(2 * n):
//
//   n and m are taken from the array for A;  the extent of the array for B is checked against 2 * n
#include "lower/signature.h"

#include <ranges>

#include "runtime/limits.h"
#include "runtime/refuse.h"
#include "te/expr/print.h"

namespace taut::detail {
namespace {

std::vector<Expr> new_strides(const Tensor& tensor) {
  std::vector<Expr> strides;
  for (int d = 0; d < tensor.rank(); ++d) strides.push_back(new_variable(fmt::format("{}.stride{}", tensor.name(), d)));
  return strides;
}

std::shared_ptr<Buffer> buffer_for(const Tensor& tensor, ArrayLayout layout = ArrayLayout::dense) {
  auto buffer = new_buffer(tensor.name(), tensor.dtype(), product_of(tensor.shape()));
  if (!tensor->formula.is_input()) buffer->skew = new_variable(tensor.name() + ".skew");
  buffer->is_aligned = layout == ArrayLayout::dense && tensor.rank() > 0;
  if (layout == ArrayLayout::dense) return buffer;
  buffer->elements = new_variable(tensor.name() + ".span");
  buffer->origin = new_variable(tensor.name() + ".origin");
  buffer->strides = new_strides(tensor);
  if (layout == ArrayLayout::rows) buffer->strides.back() = integer(1);
  return buffer;
}

// Each result of a tuple has strides of its own, for which BufferMap exchanges those of the view.
ArgumentView view_for(const Tensor& tensor, const Buffer& buffer) {
  if (tensor->types.size() == 1) return {buffer.origin, buffer.strides};
  return {new_variable("origin"), new_strides(tensor)};
}

BufferRef buffer_for_constant(const Tensor& tensor) {
  auto buffer = buffer_for(tensor);
  buffer->has_small_weights =
      tensor.dtype() == DType::i8 && tensor->known[0].limits.within({-largest_small_weight, largest_small_weight});
  return buffer;
}

void check_argument(const Tensor& argument, const ScheduleData& schedule, bool is_repeated, Location where) {
  if (!argument.defined()) refuse(where, {.cause = "an argument is null", .hint = "assign to it first"});
  if (is_repeated) refuse(where, {.cause = argument.name() + " is an argument twice", .hint = "list it once"});
  if (argument->formula.is<Formula::Constant>()) {
    refuse(where, {.cause = argument.name() + " is a constant, which the kernel holds",
                   .hint = "leave it out of the arguments"});
  }
  if (!argument->formula.is_input() && !contains(schedule.outputs, argument)) {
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

// Each size is taken from the first extent that is just that size, and from an input's rather than an output's. Any
// other extent that is not constant becomes a variable of its own, with a check that it agrees. Gives the sizes.
std::vector<Expr> bind_extents(std::vector<Parameter>& parameters, std::vector<Expr>& checks) {
  const auto place = [](const Parameter& parameter, size_t axis) {
    return fmt::format("axis {} of the array for {}", axis, parameter.buffer->name);
  };
  std::vector<Expr> sizes;
  std::unordered_map<const Node*, std::string> origins;
  std::vector<std::pair<Parameter*, size_t>> others;
  const auto take_sizes_from = [&](Parameter& parameter) {
    for (size_t d = 0; d < parameter.shape.size(); ++d) {
      const Expr& extent = parameter.shape[d];
      if (extent->op == Op::variable && origins.emplace(extent.shared().get(), place(parameter, d)).second) {
        sizes.push_back(extent);
        const int64_t most = extent->as<Variable>().most;
        const std::string message =
            fmt::format("{} has extent {{}}, above the limit of {}", escape_braces(place(parameter, d)), most);
        checks.push_back(check(extent <= most, {{}, {message}}, {extent}));
      } else if (extent->op != Op::constant) {
        others.emplace_back(&parameter, d);
      }
    }
  };
  auto outputs = std::views::filter(parameters, &Parameter::is_output);
  std::ranges::for_each(std::views::filter(parameters, std::not_fn(&Parameter::is_output)), take_sizes_from);
  const auto is_known = [&](const Expr& extent) {
    return std::ranges::all_of(extent->variables, [&](const Node* size) { return origins.contains(size); });
  };
  for (Parameter& output : outputs) {
    if (std::ranges::all_of(output.shape, is_known)) output.shape_from_inputs = output.shape;
  }
  std::ranges::for_each(outputs, take_sizes_from);

  for (const auto& [parameter, d] : others) {
    Expr& extent = parameter->shape[d];
    const Expr wanted = std::exchange(extent, new_variable(fmt::format("{}.extent{}", parameter->buffer->name, d)));
    std::string state;
    for (const Node* size : wanted->variables) {
      state += fmt::format("{}{} is taken from {}", state.empty() ? "" : "\n  ", size->symbol->name, origins[size]);
    }
    const std::string cause =
        fmt::format("{} has extent {{}}, but the kernel takes the shape {}, which makes that {{}}",
                    escape_braces(place(*parameter, d)), escape_braces(parameter->shape_text));
    checks.push_back(check(extent == wanted, {{}, {cause, escape_braces(state), "pass arrays whose sizes agree"}},
                           {extent, wanted}));
  }
  return sizes;
}

}  // namespace

Arguments lay_out_arguments(const ScheduleData& schedule, const std::vector<Tensor>& tensors,
                            const std::vector<ArrayLayout>& layouts, Location where) {
  Arguments arguments{tensors};
  for (const Tensor& tensor : tensors) {
    check_argument(tensor, schedule, arguments.buffers.contains(tensor), where);
    const ArrayLayout layout = layouts.empty() ? ArrayLayout::dense : layouts[arguments.parameters.size()];
    const BufferRef buffer = arguments.buffers[tensor] = buffer_for(tensor, layout);
    arguments.parameters.push_back(
        {buffer, tensor.shape(), shape_text(tensor.shape()), contains(schedule.outputs, tensor)});
    if (layout != ArrayLayout::dense) arguments.views.emplace(tensor.shared().get(), view_for(tensor, *buffer));
  }
  return arguments;
}

std::unordered_map<Tensor, BufferRef> bind_arguments(const Plan& plan, const Arguments& arguments, LoopProgram& program,
                                                     std::vector<Expr>& checks, Location where) {
  std::unordered_map<Tensor, BufferRef> buffers = arguments.buffers;
  program.parameters = arguments.parameters;
  const std::vector<Expr> sizes = bind_extents(program.parameters, checks);

  std::vector<Tensor> needed = plan.schedule.outputs;
  for (const StageData* stage : plan.order) {
    const Tensor tensor = stage->tensor();
    if (const auto* constant = stage->formula.as<Formula::Constant>()) {
      program.constants.push_back({buffers[tensor] = buffer_for_constant(tensor), constant->data});
    } else if (stage->is_input()) {
      needed.push_back(tensor);
    }
  }
  for (const Tensor& tensor : needed) {
    if (buffers.contains(tensor)) continue;
    refuse(where, {.cause = fmt::format("{} is missing from the arguments", tensor.name()),
                   .hint = "list every input and every output"});
  }
  check_sizes_are_bound(plan, arguments.tensors, sizes, where);
  return buffers;
}

}  // namespace taut::detail
