// Answers how a tensor was made.
#include "te/tensor/operation.h"

#include <fmt/ranges.h>

#include <ranges>

#include "runtime/exhaustive.h"
#include "runtime/refuse.h"
#include "te/expr/print.h"
#include "te/tensor/definition.h"
#include "te/tensor/operator.h"

namespace taut {

using namespace detail;

namespace {

// Each `published` gives the form that an attribute has in the public map.

Attribute published(op::Combine combine) {
  switch (combine) {
    case op::Combine::assign: return "assign";
    case op::Combine::add: return "add";
    case op::Combine::multiply: return "multiply";
    case op::Combine::min: return "min";
    case op::Combine::max: return "max";
  }
  internal_error("there is no such Combine");
}

Attribute published(op::Order order) {
  switch (order) {
    case op::Order::descending: return "descending";
    case op::Order::ascending: return "ascending";
  }
  internal_error("there is no such Order");
}

Attribute published(op::OutOfRange mode) {
  switch (mode) {
    case op::OutOfRange::error: return "error";
    case op::OutOfRange::clip: return "clip";
    case op::OutOfRange::wrap: return "wrap";
  }
  internal_error("there is no such OutOfRange");
}

Attribute published(op::PadMode mode) {
  switch (mode) {
    case op::PadMode::constant: return "constant";
    case op::PadMode::edge: return "edge";
    case op::PadMode::reflect: return "reflect";
    case op::PadMode::wrap: return "wrap";
  }
  internal_error("there is no such PadMode");
}

Attribute published(op::Ties ties) {
  switch (ties) {
    case op::Ties::first: return "first";
    case op::Ties::last: return "last";
  }
  internal_error("there is no such Ties");
}

Attribute published(bool flag) { return int64_t{flag ? 1 : 0}; }
Attribute published(int64_t number) { return number; }
Attribute published(double number) { return number; }
Attribute published(const std::string& text) { return text; }
Attribute published(DType type) { return type; }
Attribute published(const std::vector<int64_t>& numbers) { return numbers; }

Attribute published(const Expr& e) {
  if (const std::optional<int64_t> whole = e.as_int()) return *whole;
  const std::optional<double> number = as_number(e);
  if (!number) return fmt::to_string(e);
  return e.dtype() == DType::boolean ? published(*number != 0) : published(*number);
}

// One symbolic entry turns the whole list into text.
Attribute published(const Tuple& sizes) {
  std::vector<int64_t> numbers;
  for (const Expr& size : sizes) {
    const std::optional<int64_t> number = size.as_int();
    if (!number) return shape_text(sizes);
    numbers.push_back(*number);
  }
  return numbers;
}

// None for a name or a type.
template <class T>
std::optional<Tuple> as_expressions(const T& value) {
  if constexpr (std::same_as<T, Tuple> || std::same_as<T, std::vector<int64_t>>) {
    return Tuple(value.begin(), value.end());
  } else if constexpr (std::same_as<T, Expr> || std::is_arithmetic_v<T>) {
    return Tuple{Expr(value)};
  } else {
    return std::nullopt;
  }
}

// What the user's function reads. The reductions that were hoisted out of it are a part of it.
std::vector<Tensor> inputs_of(const Formula& formula) {
  std::vector<Tensor> inputs = producers_first(formula.sources(), [](const Tensor& source) {
    return source->is_hoisted ? source->formula.sources() : std::vector<Tensor>();
  });
  std::erase_if(inputs, [](const Tensor& input) { return input->is_hoisted; });
  return inputs;
}

}  // namespace

std::optional<double> detail::as_number(const Expr& e) {
  const Expr number = cast(DType::f64, e);
  return number->op == Op::constant ? std::optional(float_value(number)) : std::nullopt;
}

TypedOperation detail::typed_operation(const Tensor& tensor) {
  if (const auto given = tensor->operations.find(tensor.result()); given != tensor->operations.end()) {
    return *given->second;
  }
  const Formula& formula = tensor->formula;
  const auto made_by = [&](const char* name) { return TypedOperation{name, inputs_of(formula), {}, tensor.result()}; };
  return match(
      formula.body, [&](const Formula::Placeholder&) { return made_by("placeholder"); },
      [&](const Formula::Constant&) { return made_by("constant"); },
      [&](const Formula::Map&) { return made_by("compute"); },
      [&](const Formula::Reduction&) { return made_by("compute"); },
      [&](const Formula::Scan&) { return made_by("scan"); },
      [&](const Formula::Scatter&) { return made_by("scatter"); },
      [&](const Formula::Extern& call) { return TypedOperation{"extern_stage", call.inputs, {}, tensor.result()}; },
      [&](const Formula::Round&) { return made_by("round"); },
      [&](const Formula::States&) { return made_by("states"); },
      [&](const Formula::Recurrence&) { return made_by("rounds"); });
}

Operation operation_of(const Tensor& tensor) {
  TypedOperation typed = typed_operation(tensor);
  Operation operation{std::move(typed.name), std::move(typed.inputs), {}, typed.result};
  for (const auto& [name, value] : typed.attributes) {
    operation.attributes[name] = std::visit([](const auto& held) { return published(held); }, value);
  }
  return operation;
}

std::vector<Expr> attribute_exprs(const Tensor& tensor, std::string_view name, Location where) {
  const TypedOperation operation = typed_operation(tensor);
  const auto found = operation.attributes.find(name);
  if (found == operation.attributes.end()) {
    refuse(where, {.cause = fmt::format("{} has no attribute \"{}\"", operation.name, name),
                   .state = fmt::format("its attributes: {}", std::views::keys(operation.attributes)),
                   .hint = "match the operator first, with pattern::is_op"});
  }
  const std::optional<Tuple> exprs = std::visit([](const auto& held) { return as_expressions(held); }, found->second);
  if (!exprs) {
    refuse(where, {.cause = fmt::format("the attribute \"{}\" of {} is not numeric", name, operation.name),
                   .hint = "read it from operation_of(tensor).attributes"});
  }
  return *exprs;
}

}  // namespace taut
