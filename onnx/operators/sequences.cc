// Sequences and optionals. Their structure is known while a model is converted, so they are lists of tensors.
#include <fmt/format.h>

#include <algorithm>

#include "onnx/node.h"

namespace taut::importer {
namespace {

// Each element is a stage of its own.
constexpr int64_t longest_sequence = 10'000;
// The sum of more sizes than this gets a name, so that it does not weigh on all the shapes that follow.
constexpr int64_t most_sizes_in_a_sum = 4;

Tensors sequence_in(const Node& node, int k) {
  const Value value = value_of(node, k);
  if (!value.sequence) throw Error(fmt::format("its input {} is not a sequence", k));
  return *value.sequence;
}

Values sequence_of(Tensors elements) {
  const auto differ = [](const Tensor& a, const Tensor& b) { return a.dtype() != b.dtype(); };
  if (std::ranges::adjacent_find(elements, differ) != elements.end()) throw Error("its elements differ in type");
  return {Value::of_sequence(std::move(elements))};
}

// Input k, counted from 0 and below `end`. By default it is the last such.
int64_t position_in(const Node& node, int k, int64_t length, int64_t end) {
  const int64_t given = node.has_input(k) ? fixed(node, only_element(node, k), "its position") : end - 1;
  const int64_t position = given < 0 ? given + length : given;
  if (position < 0 || position >= end) throw Error(fmt::format("a sequence of {} has no position {}", length, given));
  return position;
}

Values construct_sequence(const Node& node) { return sequence_of(all_inputs(node)); }

Values element_of_sequence(const Node& node) {
  const Tensors elements = sequence_in(node, 0);
  if (!node.has_input(1)) throw Error("it names no position");
  return {elements[position_in(node, 1, std::ssize(elements), std::ssize(elements))]};
}

Values insert_into_sequence(const Node& node) {
  Tensors elements = sequence_in(node, 0);
  elements.insert(elements.begin() + position_in(node, 2, std::ssize(elements), std::ssize(elements) + 1),
                  node.input(1));
  return sequence_of(elements);
}

Values erase_from_sequence(const Node& node) {
  Tensors elements = sequence_in(node, 0);
  elements.erase(elements.begin() + position_in(node, 1, std::ssize(elements), std::ssize(elements)));
  return sequence_of(elements);
}

Values length_of_sequence(const Node& node) { return {op::full({}, std::ssize(sequence_in(node, 0)), DType::i64)}; }

// The lengths are a list, or else one for all parts but the last.
Values split_to_sequence(const Node& node) {
  const Tensor x = node.input(0);
  const int axis = axis_of(node, 0, x.rank());
  std::vector<Expr> lengths = node.has_input(1) ? node.elements(1) : Tuple{cast(DType::i64, 1)};
  if (!node.has_input(1) || node.input(1).rank() == 0) {
    const Expr each = cast(DType::i64, lengths[0]);
    if (decided(node, each > 0) == false) throw Error("its parts must not be empty");
    const int64_t count = fixed(node, (x.shape()[axis] + each - 1) / each, "its number of parts");
    if (count > longest_sequence) {
      throw Error(fmt::format("it has {} parts, and the limit is {}", count, longest_sequence));
    }
    if (count == 0) return sequence_of({});
    lengths.assign(count, each);
    if (node.has_input(1)) lengths.back() = x.shape()[axis] - (each * (count - 1));
  }
  Tensors parts = op::split(x, lengths, axis);
  if (node.has_input(1) || flag(node, "keepdims", true)) return sequence_of(parts);
  for (Tensor& part : parts) part = op::squeeze(part, {axis});
  return sequence_of(parts);
}

Values concat_from_sequence(const Node& node) {
  Tensors parts = sequence_in(node, 0);
  const auto axis = node.attribute<int64_t>("axis");
  if (flag(node, "new_axis")) std::ranges::for_each(parts, [&](Tensor& part) { part = op::expand_dims(part, {axis}); });
  const Tensor whole = op::concat(parts, axis);
  const int along = counted_from_0(axis, whole.rank());
  const auto has_size = [&](const Tensor& part) { return !part.shape()[along].as_int(); };
  if (!node->conversion.can_cut() || std::ranges::count_if(parts, has_size) <= most_sizes_in_a_sum) return {whole};
  detail::Planner& planner = *node->conversion.planner;
  const Tensor length = op::full({}, whole.shape()[along], DType::i64);
  planner.store({whole, length}, node->conversion.live());
  Tuple shape = whole.shape();
  shape[along] = planner.read({{length, 0}}, {})[0];
  return {compute(shape, [&](const Tuple& i) { return whole(i); })};
}

// The body takes one element of each input that is a sequence, and the others whole.
Values map_sequence(const Node& node) {
  const size_t length = sequence_in(node, 0).size();
  const Values inputs = values_from(node, 0);
  Values results(graph_in(node, "body")->outputs.size(), Value::of_sequence({}));
  for (size_t n = 0; n < length; ++n) {
    Values elements = inputs;
    for (Value& value : elements) {
      if (value.sequence && value.sequence->size() != length) throw Error("its sequences differ in length");
      if (value.sequence) value = Tensor((*value.sequence)[n]);
    }
    for (size_t k = 0; const Value& mapped : outputs_of(node, "body", elements)) {
      if (!results[k++].sequence->emplace_back(mapped.tensor).defined()) throw Error("its body must give tensors");
    }
  }
  return results;
}

Values same_value(const Node& node) {
  if (node.input_count() != 1) throw Error(fmt::format("it has {} inputs, and not one", node.input_count()));
  return values_from(node, 0);
}

Values make_optional_of(const Node& node) { return {node.has_input(0) ? value_of(node, 0) : Value::empty_optional()}; }

Values has_element(const Node& node) { return {op::full({}, !make_optional_of(node)[0].is_nothing(), DType::boolean)}; }

Values element_of_optional(const Node& node) {
  if (!node.has_input(0)) throw Error("the optional is empty");
  return {value_of(node, 0)};
}

}  // namespace

Operators sequence_operators() {
  return {
      {"ConcatFromSequence", {concat_from_sequence, {"axis", "new_axis"}}},
      {"Identity", {same_value}},
      {"Optional", {make_optional_of, {"type"}}},
      {"OptionalGetElement", {element_of_optional}},
      {"OptionalHasElement", {has_element}},
      {"SequenceAt", {element_of_sequence, {}, {1}}},
      {"SequenceConstruct", {construct_sequence}},
      {"SequenceEmpty", {[](const Node& /*node*/) { return sequence_of({}); }, {"dtype"}}},
      {"SequenceErase", {erase_from_sequence, {}, {1}}},
      {"SequenceInsert", {insert_into_sequence, {}, {2}}},
      {"SequenceLength", {length_of_sequence}},
      {"SequenceMap", {map_sequence, {"body"}}},
      {"SplitToSequence", {split_to_sequence, {"axis", "keepdims"}, {1}}},
  };
}

}  // namespace taut::importer
