// Looking at a graph: its tensors, its text and its matches.
#include <fmt/ranges.h>
#include <taut/graph.h>

#include "te/expr/print.h"
#include "te/tensor/definition.h"
#include "te/tensor/operation.h"
#include "te/tensor/operator.h"

namespace taut::graph {

using namespace detail;

namespace {

// Quoted if it could break the line.
std::string on_one_line(const std::string& text) {
  return std::ranges::any_of(text, [](unsigned char c) { return c < ' '; }) ? fmt::format("{:?}", text) : text;
}

}  // namespace

std::vector<Tensor> tensors(const std::vector<Tensor>& outputs) {
  return producers_first(outputs, [](const Tensor& tensor) { return typed_operation(tensor).inputs; });
}

// A line looks like this: `split.1: f32(n, 3) = split(x, axis=1)[1]`.
std::string to_string(const std::vector<Tensor>& outputs) {
  Printer printer;  // It tells tensors of one name apart.
  const auto names_of = [&](const std::vector<Tensor>& list) {
    std::vector<std::string> names;
    for (const Tensor& tensor : list) {
      const std::string suffix = tensor->types.size() > 1 ? fmt::format(".{}", tensor.result()) : "";
      names.push_back(on_one_line(printer.name(*tensor.shared()) + suffix));
    }
    return names;
  };
  std::string text;
  for (const Tensor& tensor : tensors(outputs)) {
    const Operation operation = operation_of(tensor);
    std::vector<std::string> arguments = names_of(operation.inputs);
    for (const auto& [name, value] : operation.attributes) {
      arguments.push_back(
          on_one_line(name + "=" + std::visit([](const auto& v) { return fmt::format("{}", v); }, value)));
    }
    text += fmt::format("{}: {} = {}({}){}\n", names_of({tensor})[0], on_one_line(type_text(tensor)),
                        on_one_line(operation.name), fmt::join(arguments, ", "),
                        operation.result > 0 ? fmt::format("[{}]", operation.result) : "");
  }
  return text + fmt::format("return {}\n", fmt::join(names_of(outputs), ", "));
}

std::vector<pattern::Match> find_all(const std::vector<Tensor>& outputs, const pattern::Pattern& pattern,
                                     Location where) {
  std::vector<pattern::Match> matches;
  for (const Tensor& tensor : tensors(outputs)) {
    if (auto match = pattern::match(pattern, tensor, where)) matches.push_back(std::move(*match));
  }
  return matches;
}

}  // namespace taut::graph
