// The converters for layers that carry a state of fixed size from one position to the next.
#include <fmt/format.h>
#include <taut/recur.h>

#include "onnx/operators/attention.h"
#include "onnx/operators/casts.h"
#include "onnx/operators/operand_shapes.h"

namespace taut::importer {
namespace {

// Each head's state is a matrix that maps keys to values. One position does this:
//
//   decayed = exp(decay) * state                     if the rule is gated
//   written = beta * (value - key . decayed)         if it is a delta rule, and otherwise the value
//   state   = decayed + key x written
//   output  = scale * query . state
class LinearAttentionLayer {
 public:
  explicit LinearAttentionLayer(const Node& node) {
    const int64_t query_heads = count_attribute(node, "q_num_heads");
    const int64_t key_heads = count_attribute(node, "kv_num_heads");
    const int64_t value_heads = count_attribute(node, "v_num_heads", 0, 0);
    heads_ = value_heads > 0 ? value_heads : key_heads;
    outputs_ = value_heads > 0 ? value_heads : query_heads;
    if (outputs_ % key_heads != 0 || (value_heads > 0 && query_heads != key_heads)) {
      throw Error("its heads of queries or of values are no multiple of those of keys");
    }
    queries_ = split_heads(to_type(node.input(0), DType::f32), query_heads, "its query");
    const Tuple& shape = queries_.shape();
    const auto sequence = [&](int k, const Expr& width, const std::string& what) {
      return with_shape(to_type(node.input(k), DType::f32), {shape[0], shape[2], width}, what);
    };
    keys_ = split_heads(sequence(1, key_heads * shape[3], "its key"), key_heads, "its key");
    values_ = split_heads(sequence(2, {}, "its value"), heads_, "its value");

    const auto [is_gated, is_delta] = choice<std::pair<bool, bool>>(node, "update_rule",
                                                                    {{"gated_delta", {true, true}},
                                                                     {"gated", {true, false}},
                                                                     {"delta", {false, true}},
                                                                     {"linear", {false, false}}});
    if (is_gated) {
      const Tensor gates = split_heads(op::exp(sequence(4, {}, "its decay")), heads_, "its decay");
      gates_ = op::broadcast_to(gates, {shape[0], heads_, shape[2], shape[3]});
    }
    if (is_delta) rates_ = op::broadcast_to(sequence(5, {}, "its beta"), {shape[0], shape[2], heads_});
    const auto scale = node.attribute<double>("scale", 0);
    scale_ = scale != 0 ? Expr(scale) : 1 / sqrt(cast(DType::f32, shape[3]));
  }

  Expr length() const { return queries_.shape()[2]; }
  Tuple state_shape() const { return {queries_.shape()[0], heads_, queries_.shape()[3], values_.shape()[3]}; }

  // The next state, and the output.
  Tensors step(const Expr& t, const Tensor& state) const {
    const Tuple shape = state_shape();
    const Axis d = reduce_axis(shape[2], "d");
    const auto key = [&](const Expr& b, const Expr& h, const Expr& k) {
      return keys_(b, h / (heads_ / keys_.shape()[1]), t, k);
    };
    const auto decayed = [&](const Tuple& i) {
      return gates_.defined() ? gates_(i[0], i[1], t, i[2]) * state(i) : state(i);
    };
    const auto write = [&](const Expr& b, const Expr& h, const Expr& v) {
      if (!rates_.defined()) return values_(b, h, t, v);
      return rates_(b, t, h) * (values_(b, h, t, v) - sum(key(b, h, d) * decayed({b, h, d, v}), {d}));
    };
    const Tensor written = compute({shape[0], heads_, shape[3]}, write, "written");
    const auto update = [&](const Tuple& i) {
      return decayed(i) + (key(i[0], i[1], i[2]) * written(i[0], i[1], i[3]));
    };
    const Tensor next = compute(shape, update, "state");
    const auto read = [&](const Expr& b, const Expr& h, const Expr& v) {
      const Expr query = queries_(b, h / (outputs_ / queries_.shape()[1]), t, d);
      return scale_ * sum(query * next(b, h / (outputs_ / heads_), d, v), {d});
    };
    return {next, compute({shape[0], outputs_, shape[3]}, read, "read")};
  }

 private:
  int64_t heads_, outputs_;  // Of the state, and of the output.
  Tensor queries_, keys_, values_, gates_, rates_;
  Expr scale_;
};

Tensors linear_attention(const Node& node) {
  const LinearAttentionLayer layer(node);
  const DType type = node.input(0).dtype();
  const Tensor past = node.has_input(3) ? with_shape(node.input(3), layer.state_shape(), "its past_state")
                                        : op::full(layer.state_shape(), 0, type);
  const auto step = [&](const Expr& t, const Tensors& state) { return layer.step(t, state[0]); };
  // The last state, and then the state and the output of each position.
  const Tensors results = recur(layer.length(), {to_type(past, DType::f32)}, step, {.keep_rounds = true});
  return {to_type(merge_heads(op::transpose(results[2], {1, 2, 0, 3})), type), to_type(results[0], past.dtype()),
          to_type(op::transpose(results[1], {1, 0, 2, 3, 4}), past.dtype())};
}

Tensors causal_conv_with_state(const Node& node) {
  const Tensor x = with_rank(node.input(0), 3, "its input");
  const Expr channels = x.shape()[1], length = x.shape()[2];
  const Tensor weights = with_shape(node.input(1), {channels, 1, {}}, "its weight");
  if (!is_float(x.dtype()) || weights.shape()[2].as_int() == 0) {
    throw Error("it must have floats, and at least one tap");
  }
  const int64_t dilation = count_attribute(node, "dilation", 1);
  const Tuple state_shape{x.shape()[0], channels, (weights.shape()[2] - 1) * dilation};
  const Tensor past = node.has_input(3) ? with_shape(node.input(3), state_shape, "its past_state")
                                        : op::full(state_shape, 0, x.dtype());
  const Tensor samples = op::concat({past, x}, 2);

  const auto filtered = [&](const Expr& b, const Expr& c, const Expr& t) {
    const Axis tap = reduce_axis(weights.shape()[2], "tap");
    return sum(cast(DType::f32, samples(b, c, t + (tap * dilation))) * cast(DType::f32, weights(c, 0, tap)), {tap});
  };
  Tensor y = compute(x.shape(), filtered, "sums");
  if (node.has_input(2)) {
    y = op::add(y, aligned(to_type(with_shape(node.input(2), {channels}, "its bias"), DType::f32), y, 1));
  }
  if (choice<bool>(node, "activation", {{"none", false}, {"silu", true}, {"swish", true}})) {
    y = op::multiply(y, op::sigmoid(y));
  }
  const auto latest = [&](const Expr& b, const Expr& c, const Expr& t) { return samples(b, c, length + t); };
  return {to_type(y, x.dtype()), compute(state_shape, latest, "state")};
}

}  // namespace

Operators linear_attention_operators() {
  return {
      {"CausalConvWithState", {causal_conv_with_state, {"activation", "dilation"}}},
      {"LinearAttention",
       {linear_attention, {"chunk_size", "kv_num_heads", "q_num_heads", "scale", "update_rule", "v_num_heads"}}},
  };
}

}  // namespace taut::importer
