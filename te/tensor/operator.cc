#include "te/tensor/operator.h"

#include <ranges>
#include <unordered_set>

#include "runtime/array.h"
#include "runtime/exhaustive.h"
#include "runtime/refuse.h"
#include "te/expr/print.h"
#include "te/tensor/definition.h"

namespace taut {

using namespace detail;

namespace {

std::vector<Tensor> stages_between(const std::vector<Tensor>& inputs, const std::vector<Tensor>& results) {
  return producers_first(results, [](const Tensor& stage) { return stage->formula.sources(); },
                         {inputs.begin(), inputs.end()});
}

}  // namespace

std::vector<Tensor> detail::producers_first(const std::vector<Tensor>& roots,
                                            const std::function<std::vector<Tensor>(const Tensor&)>& inputs_of,
                                            std::unordered_set<Tensor> seen) {
  struct Step {
    Tensor tensor;
    bool is_ready;
  };
  std::vector<Step> stack;
  const auto push = [&](const std::vector<Tensor>& tensors) {
    for (const Tensor& tensor : std::views::reverse(tensors)) stack.push_back({tensor, false});
  };
  std::vector<Tensor> order;
  for (push(roots); !stack.empty();) {
    const auto [tensor, is_ready] = std::move(stack.back());
    stack.pop_back();
    if (is_ready) {
      order.push_back(tensor);
    } else if (seen.insert(tensor).second) {
      stack.push_back({tensor, true});
      push(inputs_of(tensor));
    }
  }
  return order;
}

Definition& detail::unfinished(const Tensor& tensor) { return const_cast<Definition&>(*tensor.shared()); }

std::string detail::type_text(const Tensor& tensor) {
  return fmt::format("{}{}", tensor.dtype(), shape_text(tensor.shape()));
}

Operation operation_of(const Tensor& tensor) {
  if (const auto known = tensor->operations.find(tensor.result()); known != tensor->operations.end()) {
    return known->second;
  }
  const Formula& formula = tensor->formula;
  const auto made_by = [&](const char* name) { return Operation{name, formula.sources(), {}, tensor.result()}; };
  return match(
      formula.body, [&](const Formula::Placeholder&) { return made_by("placeholder"); },
      [&](const Formula::Constant&) { return made_by("constant"); },
      [&](const Formula::Map&) { return made_by("compute"); },
      [&](const Formula::Reduction&) { return made_by("compute"); },
      [&](const Formula::Scatter&) { return made_by("scatter"); },
      [&](const Formula::Extern& call) { return Operation{"extern_stage", call.inputs, {}, tensor.result()}; });
}

std::vector<Tensor> stages_of(const Tensor& tensor) { return stages_between(operation_of(tensor).inputs, {tensor}); }

Array values_of(const Tensor& tensor) {
  const auto* constant = tensor->formula.as<Formula::Constant>();
  return constant ? copy_of(constant->data, Location::current()) : Array();
}

Tensor define_operator(std::string_view name, const std::vector<Tensor>& inputs, const Attributes& attributes,
                       const std::function<Tensor()>& body, Location where) {
  return define_operator(name, inputs, attributes, [&] { return std::vector{body ? body() : Tensor()}; }, where)[0];
}

std::vector<Tensor> define_operator(std::string_view name, const std::vector<Tensor>& inputs,
                                    const Attributes& attributes, const std::function<std::vector<Tensor>()>& body,
                                    Location where) {
  if (name.empty() || !body || !std::ranges::all_of(inputs, &Tensor::defined)) {
    refuse(where, {.cause = "define_operator is given an empty name, a null input or a null function",
                   .hint = "assign to it first"});
  }
  const int64_t start = Symbol("").id;
  std::vector<Tensor> results = body();
  if (!std::ranges::all_of(results, &Tensor::defined)) {
    refuse(where, {.cause = fmt::format("the body of {} gives a null tensor", name), .hint = "return what it defines"});
  }
  for (const Tensor& stage : stages_between(inputs, results)) {
    if (stage->id > start && !stage->formula.is<Formula::Placeholder>()) continue;
    refuse(where, {.cause = fmt::format("{} reads {}, which is not one of its inputs", name, stage.name()),
                   .hint = "list it, so that patterns and rewrites see it"});
  }
  std::unordered_set<Tensor> taken(inputs.begin(), inputs.end());
  for (int k = 0; k < std::ssize(results); ++k) {
    Tensor& result = results[k];
    if (!taken.insert(result).second) {
      result = compute(result.shape(), [&](const Tuple& i) { return result(i); }, name, where);
    }
    Definition& definition = unfinished(result);
    const bool lacks_a_name = definition.name == operation_of(result).name ||
                              definition.name.ends_with(fmt::format("@{}", definition.where.line()));
    if (lacks_a_name && definition.names.size() == 1) definition.names[0] = definition.name = name;
    definition.operations[result.result()] = {std::string(name), inputs, attributes, k};
  }
  return results;
}

}  // namespace taut
