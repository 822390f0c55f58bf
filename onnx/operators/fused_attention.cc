// The converters for the forms of attention that ONNX Runtime's optimizer and model builder write.
#include <fmt/format.h>

#include "onnx/operators/attention.h"
#include "onnx/operators/casts.h"
#include "onnx/operators/operand_shapes.h"
#include "onnx/operators/quantized_layers.h"

namespace taut::importer {
namespace {

// Each has its heads split.
struct Projections {
  Tensor queries, keys, values;
};

// From one tensor that has all three side by side, in these widths.
Projections split_projections(const Tensor& joined, const Tuple& widths, int64_t heads, int64_t key_heads) {
  const Tensors parts = op::split(joined, widths, 2);
  return {split_heads(parts[0], heads, "its query"), split_heads(parts[1], key_heads, "its key"),
          split_heads(parts[2], key_heads, "its value")};
}

// Here a scale of 0 stands for the default.
op::AttentionOptions scoring_options(const Node& node, bool is_causal, int bias_input) {
  op::AttentionOptions options{.softcap = node.attribute<double>("softcap", 0)};
  if (const auto scale = node.attribute<double>("scale", 0); scale != 0) options.scale = scale;
  if (is_causal) options.after = 0;
  if (node.has_input(bias_input)) options.bias = node.input(bias_input);
  return options;
}

// Which keys are not padding. A vector has where they end for each of the batch, and may go on with where they start.
Tensor unpadded_keys(const Tensor& mask, const Expr& batch, const Expr& keys) {
  if (!is_integer(mask.dtype())) throw Error("its mask is not of integers");
  if (mask.rank() == 2) return op::not_equal(op::expand_dims(mask, {1, 2}), 0);
  if (mask.rank() == 3) return op::not_equal(op::expand_dims(mask, {1}), 0);
  if (mask.rank() != 1) throw detail::UnsupportedOnnx(fmt::format("a mask of rank {} is not supported", mask.rank()));
  const auto is_key = [&](const Tuple& i) {
    return i[3] < mask(i[0]) && (mask.shape()[0] != 2 * batch || i[3] >= mask(min(batch + i[0], mask.shape()[0] - 1)));
  };
  return compute({batch, 1, 1, keys}, is_key, "mask");
}

// Padding is not hidden, but has its scores lowered. So a query that has only padding still gets weights.
Tensor attention_with_padding(const Node& node, const Projections& p, op::AttentionOptions options, int mask_input) {
  if (node.has_input(mask_input)) {
    const Tensor is_key = unpadded_keys(node.input(mask_input), p.keys.shape()[0], p.keys.shape()[2]);
    const Tensor penalty =
        op::where(is_key, op::full({}, 0, DType::f32), node.attribute<double>("mask_filter_value", -10000));
    options.bias = options.bias ? op::add(to_type(*options.bias, DType::f32), penalty) : penalty;
  }
  return merge_heads(op::attention(p.queries, p.keys, p.values, options));
}

// Attention and QAttention, once the input is projected. Their past has the keys and then the values.
Tensors attention_of_projected(const Node& node, const Tensor& joined, int mask_input, int past_input, int bias_input) {
  for (const char* name : {"do_rotary", "past_present_share_buffer"}) {
    if (flag(node, name)) throw detail::UnsupportedOnnx(fmt::format("{} is not supported", name));
  }
  const int64_t heads = count_attribute(node, "num_heads");
  Tuple widths(3, with_rank(joined, 3, "its input").shape()[2] / 3);
  if (node.has_attribute("qkv_hidden_sizes")) widths = Shape(node.attribute<Integers>("qkv_hidden_sizes")).extents;
  if (widths.size() != 3) throw Error("it must have three qkv_hidden_sizes");
  Projections p = split_projections(joined, widths, heads, heads);
  op::AttentionOptions options = scoring_options(node, flag(node, "unidirectional"), bias_input);
  if (node.has_input(past_input)) {
    const Tensors past = op::split(with_rank(node.input(past_input), 5, "its past"), {1, 1});
    options.offset = past[0].shape()[3];
    p.keys = op::concat({op::squeeze(past[0], {0}), p.keys}, 2);
    p.values = op::concat({op::squeeze(past[1], {0}), p.values}, 2);
  }
  const Tensor y = attention_with_padding(node, p, options, mask_input);
  if (node.output_count() == 1) return {y};
  return {y, op::concat({op::expand_dims(p.keys, {0}), op::expand_dims(p.values, {0})})};
}

Tensors projecting_attention(const Node& node) {
  const Tensor product = op::matmul(node.input(0), node.input(1));
  return attention_of_projected(node, node.has_input(2) ? op::add(product, node.input(2)) : product, 3, 4, 5);
}

Tensors quantized_attention(const Node& node) {
  const Tensor product = to_type(product_of_quantized(node, {0, 3, 6}, {1, 4, 7}), node.input(2).dtype());
  return attention_of_projected(node, op::add(product, node.input(2)), 5, 8, -1);
}

// Input k of MultiHeadAttention, with its heads split. A tensor of rank 5 packs it with those that follow.
Tensor multi_head_operand(const Node& node, int k, int64_t heads) {
  const int holder = node.input(0).rank() == 5 ? 0 : (k > 0 && node.input(1).rank() == 5 ? 1 : k);
  const Tensor x = node.input(holder);
  if (x.rank() == 4) return x;
  if (x.rank() != 5) return split_heads(x, heads, fmt::format("its input {}", k));
  const Tensor packed = with_shape(x, {{}, {}, heads, 3 - holder, {}}, "its packed input");
  return op::transpose(op::squeeze(op::slice(packed, {{3, k - holder, k - holder + 1}}), {3}), {0, 2, 1, 3});
}

Tensors multi_head_attention(const Node& node) {
  const int64_t heads = count_attribute(node, "num_heads");
  Tensors operands;
  Tuple widths;
  for (int k = 0; k < 3; ++k) {
    widths.push_back(heads * operands.emplace_back(multi_head_operand(node, k, heads)).shape()[3]);
  }
  if (node.has_input(3)) {
    const Tensors biases = op::split(with_rank(node.input(3), 1, "its bias"), widths);
    // Keys and values that come with their heads split are from an earlier run, which added their bias.
    const int biased = node.has_input(1) && node.input(1).rank() == 4 ? 1 : 3;
    for (int k = 0; k < biased; ++k) {
      operands[k] = op::add(operands[k], op::reshape(biases[k], {heads, 1, operands[k].shape()[3]}));
    }
  }
  const Projections p{operands[0], after_past(node, 6, operands[1]), after_past(node, 7, operands[2])};
  op::AttentionOptions options = scoring_options(node, flag(node, "unidirectional"), 5);
  if (node.has_input(6)) options.offset = node.input(6).shape()[2];
  return {attention_with_padding(node, p, options, 4), p.keys, p.values};
}

// (batch, count): the positions that follow on from each of `starts`.
Tensor positions_from(const Tensor& starts, const Expr& count) {
  return op::add(op::expand_dims(starts, {1}), op::arange(0, count));
}

Projections grouped_projections(const Node& node) {
  const int64_t heads = count_attribute(node, "num_heads"), key_heads = count_attribute(node, "kv_num_heads");
  if (node.has_input(1)) {
    return {split_heads(node.input(0), heads, "its query"), split_heads(node.input(1), key_heads, "its key"),
            split_heads(node.input(2), key_heads, "its value")};
  }
  const Expr depth = with_rank(node.input(0), 3, "its query").shape()[2] / (heads + (2 * key_heads));
  return split_projections(node.input(0), {heads * depth, key_heads * depth, key_heads * depth}, heads, key_heads);
}

// A cache with room for `capacity` positions. Each of the batch keeps its first `kept` of input k, and the fresh ones
// follow. The rest are 0.
Tensor updated_cache(const Node& node, int k, const Tensor& fresh, const Tensor& kept, const Expr& capacity) {
  Tuple shape = fresh.shape();
  shape[2] = {};
  const Tensor past = node.has_input(k) ? with_shape(node.input(k), shape, "its past") : Tensor();
  if (past.defined() && past.dtype() != fresh.dtype()) {
    throw detail::UnsupportedOnnx("a quantized cache is not supported");
  }
  shape[2] = capacity;
  return compute(
      shape,
      [&](const Tuple& i) {
        const Expr position = i[2] - kept(i[0]);
        const Expr later = select(position >= 0 && position < fresh.shape()[2], fresh(i[0], i[1], position, i[3]), 0);
        return past.defined() ? select(position < 0 && i[2] < past.shape()[2], past(i), later) : later;
      },
      "cache");
}

Tensors group_query_attention(const Node& node) {
  for (const char* name : {"qk_output", "sliding_window_cache"}) {
    if (flag(node, name)) throw detail::UnsupportedOnnx(fmt::format("{} is not supported", name));
  }
  Projections p = grouped_projections(node);
  const Expr batch = p.queries.shape()[0], fresh = p.queries.shape()[2];
  const Expr past = node.has_input(3) ? with_rank(node.input(3), 4, "its past").shape()[2] : Expr(int64_t{0});
  const Expr total = cast(DType::i64, elements_of(node, as_scalar(node.input(6), "its total_sequence_length"))[0]);
  const Expr capacity = max(total, past);

  // How many keys each of the batch has after this step, and how many it had before.
  const Tensor last_keys = with_shape(op::flatten(node.input(5)), {batch}, "its seqlens_k");
  const auto count_keys = [&](const Expr& b) {
    const Expr count = cast(DType::i64, last_keys(b)) + 1;
    return require(count >= 0 && count <= capacity && count <= past + fresh, count,
                   "its seqlens_k ask for {} keys, where it has {} past ones, {} new ones and room for {}",
                   {count, past, fresh, capacity});
  };
  const Tensor counts = compute({batch}, count_keys, "counts");
  const Tensor kept = op::maximum(op::subtract(counts, node.has_input(16) ? op::Input(node.input(16)) : fresh), 0);

  if (flag(node, "do_rotary")) {
    const Tensor positions = node.has_input(9) ? node.input(9) : positions_from(kept, fresh);
    for (Tensor* x : {&p.queries, &p.keys}) {
      *x = turned_at(*x, positions, node.input(7), node.input(8), flag(node, "rotary_interleaved"));
    }
  } else {
    for (const int unused : {7, 8, 9}) {
      if (node.has_input(unused)) node.input(unused);
    }
  }
  const Tensor keys = updated_cache(node, 3, p.keys, kept, capacity);
  const Tensor values = updated_cache(node, 4, p.values, kept, capacity);

  op::AttentionOptions options = scoring_options(node, flag(node, "causal", true), 10);
  if (options.bias) {
    const Expr spare = capacity - with_rank(*options.bias, 4, "its attention_bias").shape()[3];
    options.bias = op::pad(*options.bias, {0, 0, 0, 0}, {0, 0, 0, spare});
  }
  options.offset = kept;
  options.mask = op::less(op::arange(0, capacity), op::expand_dims(counts, {1, 2, 3}));
  // The window counts the query's own position.
  if (const auto window = node.attribute<int64_t>("local_window_size", -1); window >= 0) options.before = window - 1;
  if (node.attribute<int64_t>("smooth_softmax", 0) == 1) options.sinks = op::full({}, 0, DType::f32);
  if (node.has_input(11)) options.sinks = node.input(11);
  return {merge_heads(op::attention(p.queries, keys, values, options)), keys, values};
}

Tensors fused_rotary_embedding(const Node& node) {
  if (flag(node, "is_packed_batching") || node.attribute<double>("scale", 1) != 1) {
    throw detail::UnsupportedOnnx("is_packed_batching and scale are not supported");
  }
  const int64_t turned = count_attribute(node, "rotary_embedding_dim", 0, 0);
  const auto table = [&](int k) {
    const Tensor angles = with_rank(node.input(k), 2, "a cache of angles");
    return turned > 0 ? op::slice(angles, {{1, 0, turned / 2}}) : angles;
  };
  const Tensor given = node.input(0);
  Tensor x = given;
  if (given.rank() != 4) {
    // If the heads are not counted, each is as deep as the tables are wide.
    const Expr width = with_rank(given, 3, "its input").shape()[2];
    const int64_t heads = count_attribute(node, "num_heads", 0, 0);
    const auto fitting = [&] { return fixed(node, width / (2 * table(2).shape()[1]), "the number of its heads"); };
    x = split_heads(given, heads > 0 ? heads : std::max<int64_t>(fitting(), 1), "its input");
  }
  // One number is the position of the first.
  const Tensor ids = node.input(1);
  const Tensor positions = ids.rank() < 2 ? positions_from(op::flatten(ids), x.shape()[2]) : ids;
  const Tensor y = turned_at(x, positions, table(2), table(3), flag(node, "interleaved"));
  return {given.rank() == 4 ? y : merge_heads(y)};
}

}  // namespace

Operators fused_attention_operators() {
  return {
      {"com.microsoft.Attention",
       {projecting_attention,
        {"do_rotary", "mask_filter_value", "num_heads", "past_present_share_buffer", "qkv_hidden_sizes",
         "rotary_embedding_dim", "scale", "unidirectional"}}},
      {"com.microsoft.GroupQueryAttention",
       {group_query_attention,
        {"causal", "do_rotary", "k_quant_type", "kv_cache_bit_width", "kv_num_heads", "local_window_size", "num_heads",
         "qk_norm_epsilon", "qk_output", "rotary_interleaved", "scale", "sliding_window_cache", "smooth_softmax",
         "softcap", "v_quant_type"},
        {6}}},
      {"com.microsoft.MultiHeadAttention",
       {multi_head_attention, {"mask_filter_value", "num_heads", "scale", "unidirectional"}}},
      {"com.microsoft.QAttention",
       {quantized_attention,
        {"do_rotary", "mask_filter_value", "num_heads", "past_present_share_buffer", "scale", "unidirectional"}}},
      {"com.microsoft.RotaryEmbedding",
       {fused_rotary_embedding, {"interleaved", "is_packed_batching", "num_heads", "rotary_embedding_dim", "scale"}}},
  };
}

}  // namespace taut::importer
