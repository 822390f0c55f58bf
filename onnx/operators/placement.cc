// The converters that choose each element by its position: masks, marks, and writes into a sequence.
#include <fmt/format.h>

#include "onnx/model.h"
#include "onnx/operators.h"

namespace taut::importer {
namespace {

// Input k, which must hold integers, as i64.
Tensor positions_input(const Node& node, int k) {
  if (!is_integer(node.input(k).dtype())) throw Error(fmt::format("its input {} must hold integers", k));
  return to_type(node.input(k), DType::i64);
}

// Input k as one i64 for each of `count` sequences.
Tensor one_per_sequence(const Node& node, int k, const Expr& count) {
  return op::broadcast_to(positions_input(node, k), {count});
}

Tensors triangle(const Node& node) {
  const Tensor x = node.input(0);
  if (x.rank() < 2) throw Error("its input must hold matrices");
  const Expr diagonal = node.has_input(1) ? op::reshape(positions_input(node, 1), {})() : Expr(0);
  const auto element = [&](const Tuple& i) {
    const Expr offset = i.back() - i[x.rank() - 2];
    return select(flag(node, "upper", true) ? offset >= diagonal : offset <= diagonal, x(i), cast(x.dtype(), 0));
  };
  return {compute(x.shape(), element)};
}

Tensors eye_like(const Node& node) {
  const Tensor x = node.input(0);
  if (x.rank() != 2) throw Error("its input is not a matrix");
  const DType type = node.has_attribute("dtype") ? detail::element_type(node.attribute<int64_t>("dtype")) : x.dtype();
  const auto diagonal = node.attribute<int64_t>("k", 0);
  return {compute(x.shape(), [&](const Expr& i, const Expr& j) { return cast(type, j - i == diagonal); })};
}

// From opset 11 on a negative index counts from the end. One that is out of range marks nothing.
Tensors one_hot(const Node& node) {
  const Tensor indices = node.input(0);
  const std::vector<Expr> depth = elements_of(node, to_type(node.input(1), DType::i64));
  if (depth.size() != 1) throw Error("its depth must be one number");
  const Tensor values = op::reshape(node.input(2), {2});
  const int axis = axis_of(node, -1, indices.rank() + 1);
  Tuple shape = indices.shape();
  shape.insert(shape.begin() + axis, depth[0]);
  const bool wraps = node.opset() >= 11 && !is_unsigned(indices.dtype());
  const auto element = [&](Tuple i) {
    const Expr position = i[axis];
    i.erase(i.begin() + axis);
    const Expr index = cast(DType::i64, indices(i));
    return select(index == position || (wraps && index == position - depth[0]), values(1), values(0));
  };
  return {compute(shape, element)};
}

Tensors reverse_sequence(const Node& node) {
  const Tensor x = node.input(0);
  const auto batch = node.attribute<int64_t>("batch_axis", 1);
  const auto time = node.attribute<int64_t>("time_axis", 0);
  if (x.rank() < 2 || (batch != 0 && batch != 1) || time != 1 - batch) {
    throw Error("its batch_axis and time_axis must be the first two axes of its input");
  }
  const Tensor lengths = op::declare_range(one_per_sequence(node, 1, x.shape()[batch]), 0, x.shape()[time]);
  const auto element = [&](Tuple i) {
    const Expr length = lengths(i[batch]);
    i[time] = select(i[time] < length, length - 1 - i[time], i[time]);
    return x(i);
  };
  return {compute(x.shape(), element)};
}

// The name that ScatterElements had at opsets 9 and 10.
Tensors early_scatter(const Node& node) {
  return {op::scatter_elements(node.input(0), node.input(1), node.input(2), node.attribute<int64_t>("axis", 0))};
}

// Writes each sequence of the update into its cache, from a position of its own on.
Tensors write_into_cache(const Node& node) {
  const Tensor cache = node.input(0);
  const int axis = axis_of(node, -2, cache.rank());
  if (axis == 0) throw Error("its axis must not be that of the batch");
  if (node.input(1).rank() != cache.rank()) throw Error("its cache and its update differ in rank");
  Tuple shape = cache.shape();
  shape[axis] = node.input(1).shape()[axis];
  const Tensor update = op::broadcast_to(node.input(1), shape);
  const Tensor starts = node.has_input(2) ? one_per_sequence(node, 2, shape[0]) : op::full({shape[0]}, 0, DType::i64);
  const bool is_circular = choice<bool>(node, "mode", {{"linear", false}, {"circular", true}});
  const auto write = [&](const Tuple& i) {
    const Expr length = cache.shape()[axis];
    Tuple at = i;
    at[axis] = is_circular ? ((starts(i[0]) % length) + i[axis]) % length : starts(i[0]) + i[axis];
    return Update{at, update(i)};
  };
  return {scatter(cache, shape, write)};
}

// Picks along the last axis. The result has two axes at least.
Tensors extract_features(const Node& node) {
  const Tensor picked = op::gather(node.input(0), op::flatten(node.input(1)), -1);
  return {picked.rank() == 1 ? op::expand_dims(picked, {0}) : picked};
}

}  // namespace

Operators placement_operators() {
  return {
      {"EyeLike", {eye_like, {"dtype", "k"}}},
      {"OneHot", {one_hot, {"axis"}, {1}}},
      {"ReverseSequence", {reverse_sequence, {"batch_axis", "time_axis"}}},
      {"Scatter", {early_scatter, {"axis"}}},
      {"TensorScatter", for_any_type({write_into_cache, {"axis", "mode"}})},
      {"Trilu", {triangle, {"upper"}}},
      {"ai.onnx.ml.ArrayFeatureExtractor", {extract_features}},
      {"com.microsoft.Trilu", {triangle, {"upper"}}},
  };
}

}  // namespace taut::importer
