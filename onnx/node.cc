// What a Converter may ask of a node.
#include "onnx/node.h"

#include <fmt/format.h>

#include <array>
#include <iostream>

#include "onnx/operators.h"

namespace taut::importer {

int64_t Node::opset() const { return (*this)->node.opset; }
int Node::input_count() const { return static_cast<int>((*this)->inputs.size()); }
int Node::output_count() const { return static_cast<int>((*this)->node.outputs.size()); }
bool Node::has_input(int k) const { return k >= 0 && k < input_count() && !(*this)->node.inputs[k].empty(); }
bool Node::has_attribute(std::string_view name) const { return (*this)->node.attributes.contains(name); }

Value value_of(const Node& node, int k) {
  if (!node.has_input(k)) throw Error(fmt::format("its input {} is missing", k));
  node->is_read[k] = true;
  return node->inputs[k];
}

Tensor Node::input(int k) const {
  const Value value = value_of(*this, k);
  if (!value.tensor.defined()) throw Error(fmt::format("its input {} is not a tensor", k));
  if (value.narrow) throw Error(fmt::format("its input {} is of {}, which must be cast first", k, value.narrow->name));
  return value.tensor;
}

Operator for_any_type(Operator moving) {
  moving.convert = [convert = moving.convert](const Node& node) {
    const detail::NarrowType* narrow = nullptr;
    for (Value& input : node->inputs) {
      if (input.narrow) narrow = std::exchange(input.narrow, nullptr);
    }
    Values results = convert(node);
    for (Value& result : results) {
      if (result.tensor.defined() && result.tensor.dtype() == DType::u8) result.narrow = narrow;
    }
    return results;
  };
  return moving;
}

std::vector<Expr> elements_of(const Node& node, const Tensor& tensor) { return node->known.of(tensor); }

Expr size_from(const Node& node, const Tensor& count, const std::vector<Tensor*>& /*kept*/) {
  return elements_of(node, count)[0];
}

int64_t fixed(const Node& /*node*/, const Expr& e, const std::string& what) {
  if (!e.as_int()) throw Error(what + " must not depend on a size");
  return *e.as_int();
}

Expr random_stream(const Node& node) { return cast(DType::u64, std::hash<std::string>{}(node->node.label)); }

void notice(const Node& node, const std::string& text) { std::cerr << node->node.label << ": " << text << '\n'; }

std::vector<Expr> Node::elements(int k) const { return (*this)->known.of(input(k)); }

const Node::Attribute& Node::attribute_like(std::string_view name, const Attribute& example) const {
  constexpr std::array kinds{"an int",           "a float",  "a string",         "a list of ints",
                             "a list of floats", "a tensor", "a list of strings"};
  if (!has_attribute(name)) throw Error(fmt::format("the attribute \"{}\" is missing", name));
  const Attribute& value = (*this)->node.attributes.find(name)->second;
  if (value.index() == example.index()) return value;
  throw Error(fmt::format("the attribute \"{}\" is {}, and must be {}", name, kinds.at(value.index()),
                          kinds.at(example.index())));
}

}  // namespace taut::importer
