// The built-in converters. Each reads a node's inputs and attributes, and composes its outputs from `op::`. A table
// gives it its operator's name, the attributes that it knows, and the inputs that decide shapes:
//
//   {"Reshape", {reshape, {"allowzero"}, {1}}}
#pragma once

#include <taut/importer.h>
#include <taut/ops.h>

#include <map>
#include <string>
#include <vector>

#include "onnx/fault.h"
#include "onnx/value.h"

namespace taut::importer {

using Tensors = std::vector<Tensor>;
using Integers = std::vector<int64_t>;
using Value = detail::OnnxValue;
using Values = detail::OnnxValues;

// A Converter that may give other values than plain tensors too.
struct Operator {
  std::function<Values(const Node&)> convert = {};
  std::vector<std::string> attributes = {};
  std::vector<int> shape_inputs = {};
};
using Operators = std::map<std::string, Operator>;

const Operators& standard_operators();

// Its parts, each from the file of that name in operators/.
Operators activation_operators();
Operators arithmetic_operators();
Operators attention_operators();
Operators block_operators();
Operators cast_operators();
Operators control_operators();
Operators fused_attention_operators();
Operators gguf_operators();
Operators indexing_operators();
Operators linear_attention_operators();
Operators matrix_operators();
Operators ngram_operators();
Operators normalization_operators();
Operators packed_matmul_operators();
Operators packing_operators();
Operators placement_operators();
Operators quantization_operators();
Operators quantized_layer_operators();
Operators random_operators();
Operators recurrent_operators();
Operators reduction_operators();
Operators resize_operators();
Operators sampling_operators();
Operators selection_operators();
Operators sequence_operators();
Operators shape_operators();
Operators signal_operators();
Operators training_operators();
Operators window_operators();

// Input k, whatever it is. `Node::input` takes only plain tensors.
Value value_of(const Node& node, int k);

// The same operator for narrow types too. It must only move elements.
Operator for_any_type(Operator moving);

// As `Node::elements`, for a tensor that the converter has made.
std::vector<Expr> elements_of(const Node& node, const Tensor& tensor);
// The size that an i64 scalar counts. The model is cut here: what leads to the count runs first. Each of `kept` is
// stored then, so that it is not computed again afterwards.
Expr size_from(const Node& node, const Tensor& count, const std::vector<Tensor*>& kept = {});
// In a Session, a size of its own for a count such as min(n, 300), where n came from data. The compiler would have to
// tell all the cases of such counts apart wherever they are added up, as a detector's classes are.
Expr as_one_size(const Node& node, const Expr& count);
// The value of an integer or a boolean that is made of sizes, where only a number will do. A Session compiles again
// when it changes. Elsewhere it is an Error if it is no constant: `what` names it there, as in "its axes".
int64_t fixed(const Node& node, const Expr& e, const std::string& what);
// Likewise whether a condition on sizes holds. None where there is no Session to compile again.
std::optional<bool> decided(const Node& node, const Expr& condition);

// A u64 that differs for each random node, for each round of a loop, and with the seed.
Expr random_stream(const Node& node);

// Tells the user of something doubtful that does not stop the import.
void notice(const Node& node, const std::string& text);

// For operators that are called through a pointer, which has no default argument. The importer gives the place.
inline constexpr Location nowhere;

// A list that early opsets give as an attribute, and later ones as input k. Empty if it is neither.
std::vector<Expr> sizes_from(const Node& node, const std::string& attribute, int k);
// The same where no symbolic size will do.
Integers integers_from(const Node& node, const std::string& attribute, int k);

// The element of an input that decides a shape, and must have just one.
Expr only_element(const Node& node, int k);
// For an operator that takes any number.
Tensors all_inputs(const Node& node);

// An axis, and the attribute "axis", where a negative one counts from the last.
int counted_from_0(int64_t axis, int rank);
inline int axis_of(const Node& node, int64_t otherwise, int rank) {
  return counted_from_0(node.attribute<int64_t>("axis", otherwise), rank);
}

// begin, begin + 1, ... up to but without `end`.
Integers axes_between(int64_t begin, int64_t end);
// Adds trailing axes, so that `part` broadcasts against those of `whole` from `axis` on: a bias (C) beside an image
// (N, C, H, W) becomes (C, 1, 1).
Tensor aligned(const Tensor& part, const Tensor& whole, int64_t axis);

// A cast, or x itself if it has the type.
Tensor to_type(const Tensor& x, DType type);
// f16 and bf16 as f32, in which they work. Beside them an attribute would be rounded, and a sum would overflow.
Tensor to_working_type(const Tensor& x);
// Input k, which must have one element, as a scalar.
Tensor one_element_input(const Node& node, int k);

inline bool flag(const Node& node, const std::string& name, bool otherwise = false) {
  return node.attribute<int64_t>(name, otherwise ? 1 : 0) != 0;
}

// What a string attribute stands for. The first choice is the default.
template <class T>
T choice(const Node& node, const std::string& name, const std::vector<std::pair<std::string, T>>& choices) {
  const auto given = node.attribute<std::string>(name, choices[0].first);
  for (const auto& [text, value] : choices) {
    if (text == given) return value;
  }
  throw detail::UnsupportedOnnx("the value \"" + given + "\" of the attribute \"" + name + "\" is not supported");
}

}  // namespace taut::importer
