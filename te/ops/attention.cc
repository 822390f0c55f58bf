// Attention, as two matrix products with a softmax between them, and rotary position embeddings.
#include <taut/ops_attention.h>

#include "te/ops/call.h"

namespace taut::op {
namespace {

enum AttentionAxis : uint8_t { batch_axis, head_axis, position_axis, depth_axis };

void expect_heads(const Call& call, const Tensor& x) {
  call.expect(Kind::floats, x);
  if (x.rank() == 4) return;
  call.refuse(fmt::format("{} has rank {}", x.name(), x.rank()), "give it as (batch, heads, positions, depth)");
}

// The score of each query for each key. The constructor checks the arguments, and adds the options' tensors to the
// call.
class Scores {
 public:
  Scores(Call& call, const Tensor& queries, const Tensor& keys, const AttentionOptions& options)
      : call_(call), queries_(queries), keys_(keys), options_(options), type_(working_type(queries.dtype())) {
    expect_heads(call, queries);
    expect_heads(call, keys);
    call.same_extent(queries.shape()[batch_axis], keys.shape()[batch_axis], "the batches of the queries and the keys");
    depth_ = call.same_extent(queries.shape()[depth_axis], keys.shape()[depth_axis], "the depths of a query and a key");
    const Expr heads = queries.shape()[head_axis], key_heads = keys.shape()[head_axis];
    call.expect(heads == heads / key_heads * key_heads, "{} query heads cannot share {} heads of keys",
                {heads, key_heads}, "use a multiple");
    shape = replaced(queries.shape(), depth_axis, keys.shape()[position_axis]);

    offset_ = call.add_input(options.offset, DType::i64);
    call.expect(Kind::integers, offset_);
    call.expect_broadcast(offset_.shape(), {shape[batch_axis]});
    add_input(call, "bias", options.bias, Kind::floats, shape);
    add_input(call, "mask", options.mask, Kind::booleans, shape);
    add_input(call, "sinks", options.sinks, Kind::floats, {heads});
    attributes["softcap"] = options.softcap;
    if (options.scale) attributes["scale"] = *options.scale;
    if (options.before) attributes["before"] = *options.before;
    if (options.after) attributes["after"] = *options.after;
  }

  // The head of keys and values that a query head uses.
  Expr shared_head(const Expr& head) const {
    const Expr heads = queries_.shape()[head_axis], key_heads = keys_.shape()[head_axis];
    return heads.same_as(key_heads) ? head : head / (heads / key_heads);
  }

  // Defines the stage of products, and gives the scores that follow from it, in the working type.
  Element define() const {
    const auto product = [&](const Tuple& i) {
      const Axis d = reduce_axis(depth_, "d");
      const Expr key = keys_(i[batch_axis], shared_head(i[head_axis]), i[3], d);
      return sum(call_.checked(working(queries_(replaced(i, depth_axis, d)))) * call_.checked(working(key)), {d});
    };
    const Tensor products = call_.compute(shape, product, "products");
    return [=, this](const Tuple& i) {
      const Expr scale = options_.scale ? Expr(*options_.scale) : 1 / taut::sqrt(working(depth_));
      Expr score = products(i) * scale;
      if (options_.softcap > 0) score = options_.softcap * taut::tanh(score / options_.softcap);
      if (options_.bias) score = score + working(broadcast_read(*options_.bias, i));
      return call_.checked(select(is_seen(i), score, lowest(type_)));
    };
  }

  Expr working(const Expr& e) const { return taut::cast(type_, e); }

  Tuple shape;
  TypedAttributes attributes;

 private:
  void add_input(Call& call, const std::string& name, const std::optional<Tensor>& input, Kind kind, const Tuple& to) {
    attributes["has_" + name] = input.has_value();
    if (!input) return;
    call.expect(kind, call.add_input(*input, type_));
    call.expect_broadcast(input->shape(), to);
  }

  Expr is_seen(const Tuple& i) const {
    const Expr ahead = i[3] - i[position_axis] - taut::cast(DType::i64, broadcast_read(offset_, {i[batch_axis]}));
    Expr is_seen = options_.mask ? broadcast_read(*options_.mask, i) : Expr(true);
    if (options_.before) is_seen = is_seen && -ahead <= *options_.before;
    if (options_.after) is_seen = is_seen && ahead <= *options_.after;
    return is_seen;
  }

  const Call& call_;
  Tensor queries_, keys_, offset_;
  const AttentionOptions& options_;
  DType type_;
  Expr depth_;
};

// The softmax of each row, in which a sink takes its share. A row of minus infinity gives zeros.
Tensor attention_weights(const Call& call, const Tensor& scores, const std::optional<Tensor>& sinks) {
  const DType type = scores.dtype();
  const auto over_keys = [&](const ReductionBody& body, std::string_view part) {
    return reduction(call, scores.shape(), {false, false, false, true}, {.keep_dims = true}, body, part);
  };
  const auto sink = [&](const Tuple& i) { return taut::cast(type, broadcast_read(*sinks, {i[head_axis]})); };
  const Tensor peak =
      over_keys([&](const Tuple& i, const std::vector<Axis>& k) { return taut::reduce_max(scores(i), k); }, "max");
  const auto power = [&](const Expr& score, const Tuple& i) {
    const Expr top = sinks ? max(broadcast_read(peak, i), sink(i)) : broadcast_read(peak, i);
    return taut::exp(score - select(top == lowest(type), 0, top));
  };
  const Tensor powers = call.compute(scores.shape(), [&](const Tuple& i) { return power(scores(i), i); }, "exp");
  const Tensor total = over_keys([&](const Tuple& i, const std::vector<Axis>& k) { return sum(powers(i), k); }, "sum");
  const auto invert = [&](const Tuple& i) {
    const Expr all = sinks ? total(i) + power(sink(i), i) : total(i);
    return select(all == 0, 0, 1 / all);
  };
  const Tensor factor = call.compute(total.shape(), invert, "factor");
  return call.compute(scores.shape(), [&](const Tuple& i) { return powers(i) * broadcast_read(factor, i); }, "weights");
}

}  // namespace

Tensor attention_scores(const Tensor& queries, const Tensor& keys, const AttentionOptions& options, Location where) {
  Call call("attention_scores", {queries, keys}, where);
  const Scores scores(call, queries, keys, options);
  return call.define(scores.attributes, [&] {
    const Element score = scores.define();
    return call.compute(scores.shape, [&](const Tuple& i) { return taut::cast(queries.dtype(), score(i)); });
  });
}

Tensor attention(const Tensor& queries, const Tensor& keys, const Tensor& values, const AttentionOptions& options,
                 Location where) {
  Call call("attention", {queries, keys, values}, where);
  const Scores scores(call, queries, keys, options);
  expect_heads(call, values);
  for (const int d : {batch_axis, head_axis, position_axis}) {
    call.same_extent(keys.shape()[d], values.shape()[d],
                     fmt::format("the extents of axis {} of the keys and the values", d));
  }
  return call.define(scores.attributes, [&] {
    const Tensor weights =
        attention_weights(call, call.compute(scores.shape, scores.define(), "scores"), options.sinks);
    return call.compute(replaced(queries.shape(), depth_axis, values.shape()[depth_axis]), [&](const Tuple& i) {
      const Axis key = reduce_axis(keys.shape()[position_axis], "key");
      const Expr value = scores.working(values(i[batch_axis], scores.shared_head(i[head_axis]), key, i[depth_axis]));
      return sum(weights(replaced(i, 3, key)) * call.checked(value), {key}, {.result = queries.dtype()});
    });
  });
}

Tensor rotary_embedding(const Tensor& x, const Tensor& cosines, const Tensor& sines, const RotaryOptions& options,
                        Location where) {
  Call call("rotary_embedding", {x, cosines, sines}, where);
  for (const Tensor& input : {x, cosines, sines}) {
    call.expect(Kind::floats, input);
    if (input.rank() == 0) call.refuse(fmt::format("{} is a scalar", input.name()), "give it a last axis");
  }
  const int last = x.rank() - 1;
  const Expr depth = x.shape()[last];
  const Expr pairs = call.same_extent(cosines.shape().back(), sines.shape().back(), "the counts of cosines and sines");
  call.expect(2 * pairs <= depth, "an axis of {} has no {} pairs", {depth, pairs}, "give fewer angles");
  for (const Tensor& table : {cosines, sines}) call.expect_broadcast(table.shape(), replaced(x.shape(), last, pairs));
  return call.define({{"interleaved", options.interleaved}}, x.shape(), [&](const Tuple& i) {
    const auto at = [&](const Tensor& tensor, const Expr& d) {
      return taut::cast(working_type(x.dtype()), broadcast_read(tensor, replaced(i, last, d)));
    };
    const Expr& d = i[last];
    const auto turned = [&](const Expr& pair, const Expr& partner) {
      return taut::cast(x.dtype(), (at(x, d) * at(cosines, pair)) + (partner * at(sines, pair)));
    };
    const Expr result = options.interleaved
                            ? turned(d / 2, select(d % 2 == 0, -at(x, d + 1), at(x, d - 1)))
                            : select(d < pairs, turned(d, -at(x, d + pairs)), turned(d - pairs, at(x, d - pairs)));
    return select(d < 2 * pairs, result, x(i));
  });
}

}  // namespace taut::op
