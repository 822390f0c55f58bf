// What a Converter may ask of a node.
#include "onnx/node.h"

#include <fmt/format.h>

#include <array>

namespace taut::importer {

int64_t Node::opset() const { return (*this)->node.opset; }
int Node::input_count() const { return static_cast<int>((*this)->inputs.size()); }
int Node::output_count() const { return static_cast<int>((*this)->node.outputs.size()); }
bool Node::has_input(int k) const { return k >= 0 && k < input_count() && (*this)->inputs[k].defined(); }
bool Node::has_attribute(std::string_view name) const { return (*this)->node.attributes.contains(name); }

Tensor Node::input(int k) const {
  if (!has_input(k)) throw Error(fmt::format("its input {} is missing", k));
  (*this)->is_read[k] = true;
  return (*this)->inputs[k];
}

std::vector<Expr> Node::elements(int k) const { return (*this)->known.of(input(k)); }

const Node::Attribute& Node::attribute_like(std::string_view name, const Attribute& example) const {
  constexpr std::array kinds{"an int", "a float", "a string", "a list of ints", "a list of floats", "a tensor"};
  if (!has_attribute(name)) throw Error(fmt::format("the attribute \"{}\" is missing", name));
  const Attribute& value = (*this)->node.attributes.find(name)->second;
  if (value.index() == example.index()) return value;
  throw Error(fmt::format("the attribute \"{}\" is {}, and must be {}", name, kinds.at(value.index()),
                          kinds.at(example.index())));
}

}  // namespace taut::importer
