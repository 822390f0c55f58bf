// The converters for ONNX's own attention and rotary embedding.
#include "onnx/operators/attention.h"

#include <fmt/format.h>

#include "onnx/model.h"
#include "onnx/operators/casts.h"
#include "onnx/operators/operand_shapes.h"

namespace taut::importer {
namespace {

// A mask may cover only the first keys, and then hides the others.
void add_attention_mask(op::AttentionOptions& options, const Tensor& given, const Expr& keys, DType type) {
  const bool is_boolean = given.dtype() == DType::boolean;
  Tensor mask = is_boolean ? given : to_type(given, type);
  if (mask.rank() > 0 && !mask.shape().back().same_as(keys)) {
    const Expr covered = mask.shape().back();
    Tuple shape = mask.shape();
    shape.back() = keys;
    const auto extended = [&](const Tuple& i) {
      const Expr element = select(i.back() < covered, mask(i), is_boolean ? Expr(false) : lowest(type));
      return require(covered <= keys, element, "its mask covers {} keys of {}", {covered, keys});
    };
    mask = compute(shape, extended, "mask");
  }
  (is_boolean ? options.mask : options.bias) = mask;
}

// Each of the batch has this many keys, of which the queries are the last.
void add_key_counts(op::AttentionOptions& options, const Tensor& counts, const Expr& queries, const Expr& keys) {
  const Tensor is_key = op::less(op::arange(0, keys), op::expand_dims(counts, {1, 2, 3}));
  options.mask = options.mask ? op::logical_and(*options.mask, is_key) : is_key;
  options.offset = op::subtract(counts, queries);
}

std::optional<int64_t> window_size(const Node& node, const std::string& name) {
  const auto size = node.attribute<int64_t>(name, -1);
  if (size < -1) throw Error(fmt::format("its {} is below -1", name));
  return size < 0 ? std::nullopt : std::optional(size);
}

// The last output shows the scores: as products, when capped, when masked, or after the softmax.
Tensor shown_scores(const Node& node, const Tensor& queries, const Tensor& keys, const op::AttentionOptions& options) {
  const auto mode = node.attribute<int64_t>("qk_matmul_output_mode", 0);
  if (mode < 0 || mode > 3) throw Error("its qk_matmul_output_mode is not from 0 to 3");
  if (mode < 2) return op::attention_scores(queries, keys, {options.scale, mode == 1 ? options.softcap : 0});
  const Tensor scores = op::attention_scores(queries, keys, options);
  if (mode == 2) return scores;
  const Tensor sees_none = op::equal(op::reduce_max(scores, {-1}, {.keep_dims = true}), lowest(scores.dtype()));
  return op::where(sees_none, 0, op::softmax(scores));
}

Tensors standard_attention(const Node& node) {
  const bool has_heads = node.input(0).rank() == 4;
  const auto operand = [&](int k, const std::string& heads, const std::string& what) {
    return has_heads ? with_rank(node.input(k), 4, what)
                     : split_heads(node.input(k), count_attribute(node, heads), what);
  };
  if (node.has_input(4) != node.has_input(5)) throw Error("it must have both past keys and past values, or neither");
  if (node.has_input(4) && node.has_input(6)) throw Error("it cannot have both a past and nonpad_kv_seqlen");
  const DType type = node.input(0).dtype();
  const bool wants_f64 = detail::element_type(node.attribute<int64_t>("softmax_precision", 1)) == DType::f64;
  const DType working = wants_f64 || type == DType::f64 ? DType::f64 : DType::f32;
  if (!is_float(type)) throw Error("its queries are not floats");
  const Tensor queries = to_type(operand(0, "q_num_heads", "its query"), working);
  const Tensor keys = after_past(node, 4, operand(1, "kv_num_heads", "its key"));
  const Tensor values = after_past(node, 5, operand(2, "kv_num_heads", "its value"));

  op::AttentionOptions options{.softcap = node.attribute<double>("softcap", 0),
                               .before = window_size(node, "left_window_size"),
                               .after = window_size(node, "right_window_size")};
  if (node.has_attribute("scale")) options.scale = node.attribute<double>("scale");
  if (flag(node, "is_causal")) options.after = 0;
  if (node.has_input(3)) add_attention_mask(options, node.input(3), keys.shape()[2], working);
  if (node.has_input(4)) options.offset = node.input(4).shape()[2];
  if (node.has_input(6)) {
    const Tensor counts = with_shape(node.input(6), {queries.shape()[0]}, "its nonpad_kv_seqlen");
    add_key_counts(options, counts, queries.shape()[2], keys.shape()[2]);
  }
  const Tensor y = to_type(op::attention(queries, keys, values, options), type);
  return {has_heads ? y : merge_heads(y), keys, values,
          node.output_count() > 3 ? to_type(shown_scores(node, queries, keys, options), type) : Tensor()};
}

Tensors standard_rotary_embedding(const Node& node) {
  const bool has_heads = node.input(0).rank() == 4;
  const Tensor x =
      has_heads ? node.input(0) : split_heads(node.input(0), count_attribute(node, "num_heads"), "its input");
  const int64_t turned = count_attribute(node, "rotary_embedding_dim", 0, 0);
  Tuple shape(node.has_input(3) ? 2 : 3);
  shape.back() = (turned > 0 ? Expr(turned) : x.shape()[3]) / 2;
  const Tensor cosines = with_shape(node.input(1), shape, "its cos_cache");
  const Tensor sines = with_shape(node.input(2), shape, "its sin_cache");
  const bool is_interleaved = flag(node, "interleaved");
  const Tensor y = node.has_input(3) ? turned_at(x, node.input(3), cosines, sines, is_interleaved)
                                     : op::rotary_embedding(x, op::expand_dims(cosines, {1}),
                                                            op::expand_dims(sines, {1}), {is_interleaved});
  return {has_heads ? y : merge_heads(y)};
}

}  // namespace

Tensor split_heads(const Tensor& x, int64_t heads, const std::string& what) {
  const Tuple shape = with_rank(x, 3, what).shape();
  if (shape[2].as_int().value_or(0) % heads != 0) {
    throw Error(fmt::format("the last axis of {} does not make {} equal heads", what, heads));
  }
  return op::transpose(op::reshape(x, {shape[0], shape[1], heads, shape[2] / heads}), {0, 2, 1, 3});
}

Tensor merge_heads(const Tensor& x) {
  const Tuple& shape = x.shape();
  return op::reshape(op::transpose(x, {0, 2, 1, 3}), {shape[0], shape[2], shape[1] * shape[3]});
}

Tensor after_past(const Node& node, int k, const Tensor& fresh) {
  return node.has_input(k) ? op::concat({node.input(k), fresh}, 2) : fresh;
}

Tensor turned_at(const Tensor& x, const Tensor& positions, const Tensor& cosines, const Tensor& sines,
                 bool is_interleaved) {
  const Tensor rows = op::expand_dims(with_rank(positions, 2, "its position_ids"), {1});
  const auto angles = [&](const Tensor& table) { return op::gather(with_rank(table, 2, "a cache of angles"), rows); };
  return op::rotary_embedding(x, angles(cosines), angles(sines), {is_interleaved});
}

Operators attention_operators() {
  return {
      {"Attention",
       {standard_attention,
        {"is_causal", "kv_num_heads", "left_window_size", "q_num_heads", "qk_matmul_output_mode", "right_window_size",
         "scale", "softcap", "softmax_precision"}}},
      {"RotaryEmbedding", {standard_rotary_embedding, {"interleaved", "num_heads", "rotary_embedding_dim"}}},
  };
}

}  // namespace taut::importer
