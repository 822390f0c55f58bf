// An operator is a group of stages that patterns and passes see as one. Only its results record it, with its inputs,
// so its stages are whatever lies between the two:
//
//   x -> softmax.max -> softmax.exp -> softmax.sum -> softmax    is seen as    x -> softmax
#include "te/tensor/operator.h"

#include <ranges>
#include <unordered_set>

#include "runtime/array.h"
#include "runtime/refuse.h"
#include "te/expr/print.h"
#include "te/tensor/definition.h"
#include "te/tensor/drafts.h"
#include "te/tensor/operation.h"

namespace taut {

using namespace detail;

namespace {

std::vector<Tensor> stages_between(const std::vector<Tensor>& inputs, const std::vector<Tensor>& results) {
  return producers_first(results, [](const Tensor& stage) { return stage->formula.sources(); },
                         {inputs.begin(), inputs.end()});
}

// Symbols whose ids are above `first_id` were made while the body ran.
void check_reads_only_inputs(const TypedOperation& operation, const std::vector<Tensor>& results, int64_t first_id,
                             Location where) {
  for (const Tensor& stage : stages_between(operation.inputs, results)) {
    if (stage->id > first_id && !stage->formula.is<Formula::Placeholder>()) continue;
    refuse(where, {.cause = fmt::format("{} reads {}, which is not one of its inputs", operation.name, stage.name()),
                   .hint = "list it, so that patterns and rewrites see it"});
  }
}

}  // namespace

std::vector<Tensor> detail::producers_first(const std::vector<Tensor>& roots,
                                            const std::function<std::vector<Tensor>(const Tensor&)>& inputs_of,
                                            std::unordered_set<Tensor> seen) {
  // A stack of our own, because a graph can be far deeper than the thread's.
  struct Visit {
    Tensor tensor;
    bool inputs_are_done;
  };
  std::vector<Visit> stack;
  const auto push = [&](const std::vector<Tensor>& tensors) {
    for (const Tensor& tensor : std::views::reverse(tensors)) stack.push_back({tensor, false});
  };
  std::vector<Tensor> order;
  push(roots);
  while (!stack.empty()) {
    const auto [tensor, inputs_are_done] = std::move(stack.back());
    stack.pop_back();
    if (inputs_are_done) {
      order.push_back(tensor);
    } else if (seen.insert(tensor).second) {
      stack.push_back({tensor, true});
      push(inputs_of(tensor));
    }
  }
  return order;
}

std::string detail::type_text(const Tensor& tensor) {
  return fmt::format("{}{}", tensor.dtype(), shape_text(tensor.shape()));
}

std::vector<Tensor> detail::define_typed_operator(const TypedOperation& operation,
                                                  const std::function<std::vector<Tensor>()>& body, Location where) {
  const std::string& name = operation.name;
  if (name.empty() || !body || !std::ranges::all_of(operation.inputs, &Tensor::defined)) {
    refuse(where, {.cause = "define_operator is given an empty name, a null input or a null function",
                   .hint = "assign to it first"});
  }
  Drafts drafts;
  const int64_t first_id = Symbol("").id;
  std::vector<Tensor> results = body();
  if (!std::ranges::all_of(results, &Tensor::defined)) {
    refuse(where, {.cause = fmt::format("the body of {} gives a null tensor", name), .hint = "return what it defines"});
  }
  check_reads_only_inputs(operation, results, first_id, where);

  std::unordered_set<Tensor> taken(operation.inputs.begin(), operation.inputs.end());
  for (int k = 0; k < std::ssize(results); ++k) {
    Tensor& result = results[k];
    if (!taken.insert(result).second) {
      // An input, or an earlier result, already says how it was made. This result needs a stage of its own.
      result = compute(result.shape(), [&](const Tuple& i) { return result(i); }, name, where);
    } else if (!drafts.contains(result)) {
      // The body had another thread define it, so it is frozen.
      result = define(result->name, result.shape(), result->types, result->formula, result->where)[result.result()];
    }
    // A name that the user gave stays. That of an operator inside the body gives way.
    const bool lacks_a_name = drafts.has_default_name(result) || result->name == typed_operation(result).name;
    if (lacks_a_name && result->names.size() == 1) drafts.rename(result, name);
    drafts.set_operation(result, {name, operation.inputs, operation.attributes, k});
  }
  return results;
}

std::vector<Tensor> stages_of(const Tensor& tensor) { return stages_between(typed_operation(tensor).inputs, {tensor}); }

Array values_of(const Tensor& tensor) {
  const auto* constant = tensor->formula.as<Formula::Constant>();
  return constant ? copy_of(constant->data, tensor->where) : Array();
}

Tensor define_operator(std::string_view name, const std::vector<Tensor>& inputs, const Attributes& attributes,
                       const std::function<Tensor()>& body, Location where) {
  return define_operator(name, inputs, attributes, [&] { return std::vector{body ? body() : Tensor()}; }, where)[0];
}

std::vector<Tensor> define_operator(std::string_view name, const std::vector<Tensor>& inputs,
                                    const Attributes& attributes, const std::function<std::vector<Tensor>()>& body,
                                    Location where) {
  TypedOperation operation{std::string(name), inputs};
  for (const auto& [key, value] : attributes) {
    operation.attributes[key] = std::visit([](const auto& held) { return TypedAttribute(held); }, value);
  }
  return define_typed_operator(operation, body, where);
}

}  // namespace taut
