// What a Converter may ask of a node.
#include "onnx/node.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "onnx/operators.h"
#include "te/expr/print.h"

uint64_t taut::detail::identity_of(const OnnxNode& node) {
  return std::hash<std::string>{}(fmt::to_string(fmt::join(node.outputs, " ")));
}

namespace taut::importer {

int64_t Node::opset() const { return (*this)->node.opset; }
int Node::input_count() const { return static_cast<int>((*this)->inputs.size()); }
int Node::output_count() const { return static_cast<int>((*this)->node.outputs.size()); }
bool Node::has_input(int k) const { return k >= 0 && k < input_count() && !(*this)->inputs[k].is_nothing(); }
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

Values values_from(const Node& node, int first) {
  Values values;
  for (int k = first; k < node.input_count(); ++k) {
    values.push_back(node.has_input(k) ? value_of(node, k) : Value::empty_optional());
  }
  return values;
}

std::vector<Expr> elements_of(const Node& node, const Tensor& tensor) {
  detail::Conversion& conversion = node->conversion;
  const auto read_data = [&](const std::vector<detail::DataElement>& elements) {
    return conversion.can_cut() ? conversion.planner->read(elements, conversion.live()) : std::vector<Expr>();
  };
  if (std::ranges::all_of(tensor.shape(), [](const Expr& extent) { return extent.as_int().has_value(); })) {
    return conversion.known.of(tensor, read_data);
  }
  Integers extents;
  for (const Expr& extent : tensor.shape()) {
    extents.push_back(fixed(node, extent, fmt::format("the shape of \"{}\"", tensor.name())));
  }
  return conversion.known.of(op::reshape(tensor, extents), read_data);
}

std::vector<Expr> Node::elements(int k) const { return elements_of(*this, input(k)); }

std::optional<Expr> known_without_data(const Node& node, const Tensor& single) {
  const Tensor scalar = op::reshape(single, {});
  try {
    return node->conversion.known.of(scalar)[0];
  } catch (const InternalError&) {
    throw;
  } catch (const Error&) {
    return {};
  }
}

Expr size_from(const Node& node, const Tensor& count, const std::vector<Tensor*>& kept) {
  detail::Conversion& conversion = node->conversion;
  if (conversion.can_cut() && !known_without_data(node, count)) {
    Values stored{count};
    for (const Tensor* tensor : kept) stored.emplace_back(*tensor);
    conversion.planner->store(stored, conversion.live());
  }
  return elements_of(node, count).at(0);
}

Expr as_one_size(const Node& node, const Expr& count) {
  return node->conversion.can_decide() ? node->conversion.planner->as_one_size(count) : count;
}

int64_t fixed(const Node& node, const Expr& e, const std::string& what) {
  if (is_float(e.dtype())) throw Error(what + " must not be floats");
  if (e->op == detail::Op::constant) return e->payload;
  detail::Planner* planner = node->conversion.planner;
  if (const std::optional<int64_t> value = planner ? planner->fix(e) : std::nullopt) return *value;
  throw Error(fmt::format("{} must not depend on a size, but {} does; fix that size, or use a Session", what, e));
}

std::optional<bool> decided(const Node& node, const Expr& condition) {
  const detail::Planner* planner = node->conversion.planner;
  if (condition->op != detail::Op::constant && !(planner && planner->run())) return {};
  return fixed(node, condition, "") != 0;
}

Expr random_stream(const Node& node) {
  const Expr stream = node->scope.at(detail::random_stream_name).tensor();
  const auto seed = node->node.attributes.find("seed");
  if (seed == node->node.attributes.end()) return detail::mixed_stream(stream, identity_of(node->node));
  const int64_t* whole = std::get_if<int64_t>(&seed->second);  // Only Dropout's is no float.
  return detail::mixed_stream(stream, whole ? *whole : std::bit_cast<int64_t>(node.attribute<double>("seed")));
}

void notice(const Node& node, const std::string& text) {
  node->conversion.catalog->notice(node->node.label + ": " + text);
}

const std::shared_ptr<const detail::OnnxGraph>& graph_in(const Node& node, const std::string& attribute) {
  if (!node->node.graphs.contains(attribute)) throw Error(fmt::format("the graph \"{}\" is missing", attribute));
  return node->node.graphs.at(attribute);
}

detail::Scope captured_by(const Node& node, const detail::OnnxGraph& graph) {
  detail::Scope captured{*node->scope.find(detail::random_stream_name)};
  for (const std::string& name : graph.captured) captured.emplace(name, node->scope.at(name));
  return captured;
}

Values outputs_of(const Node& node, const std::string& attribute, const Values& inputs) {
  const detail::OnnxGraph& graph = *graph_in(node, attribute);
  return node->conversion.convert_graph(graph, inputs, captured_by(node, graph));
}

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
